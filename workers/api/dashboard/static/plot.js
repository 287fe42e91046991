// A line plot with a legend that reads out the latest point, or the one pointed at.
import { h, patch } from './dom.js';
import { clock } from './format.js';

const GAP_MS = 30_000; // Nothing was sampled in so long a gap, so no line crosses it.
const pointedAt = new Map(); // A time, by the plot's title.

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

/** Splits a series into unbroken runs of points. */
function runsOf(points, name) {
  const runs = [];
  for (const point of points.filter((each) => each[name] != null)) {
    const run = runs.at(-1);
    if (run && point.at - run.at(-1).at <= GAP_MS) run.push(point);
    else runs.push([point]);
  }
  return runs;
}

/** `points` are {at, NAME: value or null}, in order of time. `series` gives each NAME's tone. */
export function plot(spec) {
  const { title, unit, points, series, from, to, format, least = 2 } = spec;
  const names = Object.keys(series);
  const top = roundUp(Math.max(least, ...points.flatMap((point) => names.map((name) => point[name] ?? 0))));
  const x = (at) => ((100 * (at - from)) / (to - from)).toFixed(2);
  const y = (value) => (100 - (100 * value) / top).toFixed(2);
  const nearest = (at) => points.find((point) => point.at >= at) ?? points.at(-1);
  const chosen = pointedAt.has(title) ? nearest(pointedAt.get(title)) : null;
  const shown = chosen ?? points.at(-1);

  function pointAt({ currentTarget }, at) {
    if (at == null) pointedAt.delete(title);
    else pointedAt.set(title, at);
    patch(currentTarget.closest('figure'), plot(spec));
  }
  function onpointermove(event) {
    const box = event.currentTarget.getBoundingClientRect();
    pointAt(event, from + ((to - from) * (event.clientX - box.left)) / box.width);
  }
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, Escape: NaN }[event.key];
    if (step !== undefined) pointAt(event, points[Math.max(0, points.indexOf(shown) + step)]?.at);
  }
  function draw(name, run) {
    const line = run.map((point) => `${x(point.at)},${y(point[name])}`).join('L');
    return [
      h('path.area', { 'data-tone': series[name], d: `M${x(run[0].at)},100L${line}V100Z` }),
      h('path.line', { 'data-tone': series[name], d: `M${line}h0` }),
    ];
  }

  const legend = names.map((name) =>
    h('li', { 'data-tone': series[name] }, name, ' ', h('b', shown?.[name] == null ? '–' : format(shown[name]))));
  return h('figure.card.plot', { 'aria-label': title },
    h('figcaption.heading', h('h2', title), h('small', chosen ? clock(chosen.at) : unit)),
    h('ul.legend', legend),
    h('div.canvas', {
      tabindex: 0, role: 'group', 'aria-label': `${title}: the arrow keys move through time`,
      onpointermove, onkeydown, onpointerleave: (event) => pointAt(event, null),
    },
    h('div.scale', [top, top / 2].map((value) => h('div', h('span', format(value))))),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      names.toReversed().map((name) => runsOf(points, name).map((run) => draw(name, run))),
      chosen && h('path.cursor', { d: `M${x(chosen.at)},0V100` }))),
    h('div.axis', h('span', clock(from)), h('span', clock(to))));
}
