// The job's graph has a box for each chain of steps that share their goroutines.
import {h} from './dom.js';
import {moment, percent, rate, sum} from './format.js';
import {arrange, boxWidth} from './layout.js';
import {loadOf, rateOf} from './meter.js';
import {badge, hue} from './parts.js';

// In pixels, as charts.css has them.
const heights = {frame: 72, step: 30, dataset: 42};

// slowest returns the subtask whose event time is furthest behind, if any has one.
export const slowest = tasks => tasks.filter(t => t.watermark != null).sort((a, b) => a.watermark - b.watermark)[0];

export function watermark(tasks) {
  if (tasks.length && tasks.every(t => t.ended)) return 'input ended';
  return slowest(tasks) ? moment(slowest(tasks).watermark) : null;
}

export const loadBar = load => h('div.load', {role: 'img', 'aria-label': `${percent(load.busy)} busy, ${percent(load.backpressured)} backpressured`},
  ['busy', 'backpressured'].map(kind => h(`i.${hue(kind)}`, {style: `width:${load[kind] * 100}%`})));

export function chainsOf(job) {
  const chains = [...Map.groupBy(job.steps, step => step.chain)].map(([name, steps]) => {
    const tasks = job.tasks.filter(task => task.steps[0] === name);
    // The most loaded subtask stands for the chain, since an average would hide skew.
    const load = tasks.map(loadOf).sort((a, b) => a.idle - b.idle)[0];
    return {name, steps, tasks, load, height: heights.frame + sum(steps, s => heights.step + (s.datasets?.length ?? 0) * heights.dataset)};
  });
  const edges = chains.flatMap(to => (to.steps[0].inputs ?? []).map(input =>
    ({input, to, from: chains.find(chain => chain.steps.some(step => step.name === input.from))})));
  for (const chain of chains) chain.held = chain.load?.backpressured >= 0.2;
  for (const chain of chains) chain.bottleneck = chain.load?.busy >= 0.8 && edges.some(e => e.to === chain && e.from.held);
  return {chains, edges};
}

function stepRows(step) {
  const datasets = (step.datasets ?? []).map(d => h('div.dataset', {title: `${d.namespace} ${d.name}`},
    h('span.clip', d.name), h('small.clip', `${step.source ? 'reads' : 'writes'} ${d.kind.toLowerCase()}`, !['', 'file'].includes(d.namespace) && ` · ${d.namespace}`)));
  const counter = job => job.steps.find(s => s.name === step.name)?.[step.source ? 'out' : 'in'] ?? 0;
  const row = h('div.step', h('strong.clip', {title: step.name}, step.name),
    h('small', step.source ? 'source' : step.sink ? 'sink' : step.keyed && 'keyed'), h('span.number', rate(rateOf(counter))));
  return step.source ? [datasets, row] : [row, datasets];
}

function box(chain) {
  const {load} = chain;
  const time = watermark(chain.tasks);
  const state = chain.bottleneck ? badge('bad', 'bottleneck') : chain.held && badge('warn', `${percent(load.backpressured)} backpressured`);
  return h('div.chain', {'data-key': chain.name, class: chain.bottleneck && 'bottleneck', style: `left:${chain.x}px;top:${chain.y}px;width:${boxWidth}px;height:${chain.height}px`},
    chain.steps.map(stepRows),
    h('footer',
      h('div', h('span', `× ${chain.steps[0].parallelism}`, load && ` · ${percent(load.busy)} busy`), state),
      loadBar(load ?? {busy: 0, backpressured: 0}),
      h('div', h('span', time ? 'watermark' : 'no watermark'), h('span.number', time))));
}

export function graph({chains, edges}) {
  const {width, height} = arrange(chains, edges);
  return h('div.scroll.canvas', {tabindex: 0, role: 'group', 'aria-label': 'Job graph'},
    h('div.graph', {style: `width:${width}px;height:${height}px`},
      h('svg', {width, height, 'aria-hidden': 'true'}, edges.map(e => h('path', {d: e.path, class: e.from.held && 'held'}))),
      chains.map(box),
      edges.map(({label, input, to}) => h('span.route.clip', {title: `${input.from} to ${to.name}`, style: `left:${label.x}px;top:${label.y}px`},
        input.output ? `${input.output} · ${input.route}` : input.route))));
}
