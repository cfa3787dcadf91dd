// Places the boxes of a graph in columns, from left to right.

export const boxWidth = 264;
const columnGap = 104;
const rowGap = 22;
const margin = 20;

// Boxes come upstream first, each with a height, and gain x and y. Edges have
// from and to, and gain a path and the place of a label. It returns the size of it all.
export function arrange(boxes, edges) {
  for (const box of boxes) box.column = Math.max(-1, ...edges.filter(e => e.to === box).map(e => e.from.column)) + 1;
  for (const box of boxes.toReversed()) {
    const next = edges.filter(e => e.from === box).map(e => e.to.column);
    if (next.length) box.column = Math.min(...next) - 1;
  }
  // An edge that skips a column takes a slot in it, and so passes behind no box.
  const slots = [...boxes];
  for (const edge of edges) {
    edge.stops = [edge.from];
    for (let column = edge.from.column + 1; column < edge.to.column; column++) edge.stops.push({column, height: 2});
    slots.push(...edge.stops.slice(1));
    edge.stops.push(edge.to);
  }
  const columns = Object.values(Object.groupBy(slots, slot => slot.column));
  const heightOf = column => column.reduce((total, slot) => total + slot.height + rowGap, -rowGap);
  const height = Math.max(...columns.map(heightOf));
  const middle = slot => slot.y + slot.height / 2;
  const feeders = slot => edges.map(e => e.stops[e.stops.indexOf(slot) - 1]).filter(Boolean);
  const pull = slot => feeders(slot).reduce((total, s, _, all) => total + middle(s) / all.length, 0) || height;
  for (const column of columns) {
    let y = margin + (height - heightOf(column)) / 2;
    for (const slot of column.sort((a, b) => pull(a) - pull(b))) {
      Object.assign(slot, {x: margin + slot.column * (boxWidth + columnGap), y});
      y += slot.height + rowGap;
    }
  }
  for (const edge of edges) {
    const siblings = edges.filter(e => e.to === edge.to).sort((a, b) => middle(a.stops.at(-2)) - middle(b.stops.at(-2)));
    const arrival = edge.to.y + edge.to.height * (siblings.indexOf(edge) + 1) / (siblings.length + 1);
    trace(edge, edge.stops.map(stop => [stop.x, stop === edge.to ? arrival : middle(stop)]));
  }
  return {width: 2 * margin + columns.length * (boxWidth + columnGap) - columnGap, height: height + 2 * margin};
}

function trace(edge, [first, ...points]) {
  let [x, y] = [first[0] + boxWidth, first[1]];
  edge.path = `M${x} ${y}`;
  for (const [i, [toX, toY]] of points.entries()) {
    const between = (x + toX) / 2;
    edge.path += `C${between} ${y} ${between} ${toY} ${toX - 7} ${toY}`;
    edge.label = {x: between, y: (y + toY) / 2};
    [x, y] = [i < points.length - 1 ? toX + boxWidth : toX, toY];
    edge.path += `H${x}`;
  }
  edge.path += 'm-7 -4.5l6 4.5l-6 4.5';
}
