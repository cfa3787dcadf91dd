// Rates come from the counters of the job's recent overviews.
import {sum} from './format.js';

const kept = 60;
const smoothing = 3;
const samples = [];

export function record(job) {
  const counted = sample => sum(sample.steps, step => step.in + step.out);
  const last = samples.at(-1);
  // Counters that fall belong to a new process.
  if (last && (counted(job) < counted(last) || job.steps.length !== last.steps.length)) samples.length = 0;
  if (samples.push(job) > kept) samples.shift();
}

const earlier = i => samples[Math.max(0, i - smoothing)];

// rateOf returns how fast a counter rose each second, or null before there are two samples.
export function rateOf(counter, i = samples.length - 1) {
  const seconds = (Date.parse(samples[i].now) - Date.parse(earlier(i).now)) / 1000;
  return seconds > 0 ? (counter(samples[i]) - counter(earlier(i))) / seconds : null;
}

export const ratesOf = counter => samples.map((_, i) => rateOf(counter, i)).filter(rate => rate != null);

// loadOf returns the shares of its recent time that a subtask was busy, backpressured and idle.
export function loadOf(task) {
  const before = earlier(samples.length - 1).tasks.find(t => t.steps[0] === task.steps[0] && t.index === task.index);
  const keys = ['busyMs', 'backpressuredMs', 'idleMs'];
  let spent = keys.map(key => task[key] - (before?.[key] ?? 0));
  if (spent.some(ms => ms < 0) || spent.every(ms => ms === 0)) spent = keys.map(key => task[key]); // a new attempt, or the first sample
  const [busy, backpressured, idle] = spent.map(ms => ms / (sum(spent, Number) || 1));
  return {busy, backpressured, idle};
}
