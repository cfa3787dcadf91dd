import {h} from './dom.js';
import {clock, duration, instant, plural} from './format.js';
import {badge, button, card, empty, legend, waterfall} from './parts.js';

function trace({id, spans, omittedSpans}) {
  const [first] = spans;
  const at = time => instant(time, first.start) - instant(first.start, first.start);
  const words = span => Object.entries(span.attributes).map(([key, value]) => `${key}: ${value}`);
  const isQueue = span => span.span.startsWith('shuffle to ');
  const lanes = spans.map(span => ({
    name: span.span, note: span.failure, title: [span.span, ...words(span)].join('\n'),
    bars: [{phase: span.failure ? 'failed' : isQueue(span) ? 'queue' : 'step', fromMs: at(span.start), ms: at(span.end) - at(span.start)}],
  }));
  const path = new Set(spans.filter(span => !isQueue(span)).map(span => span.span));
  return h('details.trace', {'data-key': id},
    h('summary', h('span.muted', clock(first.start)), h('span.clip', [...path].join(' → ')),
      spans.some(span => span.failure) && badge('bad', 'failed'),
      h('span.muted.last', plural(spans.length, 'span')), h('span.number', duration(Math.max(...spans.map(span => at(span.end)))))),
    waterfall(lanes),
    h('ul.facts', [`trace ${id}`, ...words(first), omittedSpans && `${plural(omittedSpans, 'more span')} not kept`].filter(Boolean).map(fact => h('li', fact))));
}

export const traces = {
  source: () => 'traces',
  settled: all => all.length > 0, // a list that moved could not be read
  render: (_, all) => card('Recent traced records', all.length > 0 && [legend(['step', 'queue']), button('refresh', 'Refresh')], all.length
    ? all.toReversed().map(trace)
    : empty('No record has been traced', 'Run the job with ', h('code', '--trace-records'), ' or ', h('code', 'runtime.TraceRecords'),
      '. Spans that go to the host\'s own tracer provider do not appear here.')),
};
