const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

export const whole = n => n.toLocaleString('en');
export const rate = n => n == null ? '–' : `${compact.format(n < 1 ? Number(n.toFixed(1)) : n)}/s`;
export const percent = share => `${Math.round(share * 100)}%`;
export const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

export function duration(ms) {
  if (ms === 0) return '0 ms';
  if (ms < 1) return `${Number((ms * 1000).toPrecision(3))} µs`;
  if (ms < 999.5) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  if (ms < 7200e3) return `${(ms / 60e3).toFixed(1)} min`;
  if (ms < 172800e3) return `${(ms / 3600e3).toFixed(1)} h`;
  return `${whole(Math.round(ms / 86400e3))} days`;
}

export function size(bytes) {
  let unit = 0;
  for (; bytes >= 999.95; unit++) bytes /= 1000;
  return unit ? `${bytes.toFixed(1)} ${' kMGTPE'[unit]}B` : `${bytes} B`;
}

// Times are in UTC, as in the job's spans.
export function moment(time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : date.toISOString().replace('T', ' ').slice(0, -5);
}

export const clock = time => moment(time).slice(-8);

// instant keeps the microseconds that Date.parse drops, in milliseconds since a whole second.
export function instant(time, since) {
  const second = text => Date.parse(text.replace(/\.\d+/, ''));
  return second(time) - second(since) + Number(/\.\d+/.exec(time)?.[0] ?? 0) * 1000;
}
