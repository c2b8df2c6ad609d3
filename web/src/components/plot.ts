// Converts a ChartSpec to uPlot options.
import uPlot from "uplot";

/** The name of a custom property in style.css. */
export type Colour = "used" | "shared" | "swap" | "idle" | "waste" | "kill" | "text" | "muted";

export interface Series {
  label: string;
  colour: Colour;
  /** Bars and areas are stacked. */
  shape: "bars" | "area" | "line" | "dots";
  values: (number | null)[];
}

export interface ChartSpec {
  x: number[];
  formatX: (x: number) => string;
  /** Whether `x` holds indexes, as for bars, rather than seconds. */
  discrete?: boolean;
  series: Series[];
  formatY: (y: number | null) => string;
  yUnit?: "bytes" | "count";
  /** Horizontal lines. One far above the data gets only a label, so the data is not flattened. */
  referenceLines?: { label: string; y: number; colour: Colour; dash: number[] }[];
  markers?: { label: string; x: number; y: number; isKill?: boolean }[];
  /** Labelled ranges of `x`, in order of `from`. They are drawn below the x axis. */
  spans?: { label: string; from: number; to: number }[];
  /** The minimum, since a chart may grow to fill its card. */
  height: number;
}

const MAX_REFERENCE_LINE_RATIO = 8;
const X_AXIS_HEIGHT = 28;
const LANE_HEIGHT = 20;
const MAX_LANE_COUNT = 4;
const FONT = "Inter, system-ui, sans-serif";
const BYTE_INCREMENTS = Array.from({ length: 56 }, (_, exponent) => 2 ** exponent);
const COUNT_INCREMENTS = [...Array(10).keys()].flatMap((exponent) =>
  [1, 2, 5].map((mantissa) => mantissa * 10 ** exponent),
);
const SECOND_INCREMENTS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30].concat(
  [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880, 10080, 43200].map(
    (minutes) => minutes * 60,
  ),
);

// There, a long label would hide the data, and style.css shows `.marker-list` instead.
const narrowScreenQuery = matchMedia("(max-width: 640px)");
const MAX_NARROW_LABEL_LENGTH = 12;

const getCssColour = (name: string) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const isStacked = ({ shape }: Series) => shape === "bars" || shape === "area";

/** Returns the series in draw order: stacked ones as cumulative sums, top down, then others. */
function stackSeries(spec: ChartSpec): Series[] {
  let cumulative = spec.x.map(() => 0);
  const stacked = spec.series.filter(isStacked).map((series) => {
    cumulative = cumulative.map((sum, i) => sum + (series.values[i] ?? 0));
    return { ...series, values: cumulative };
  });
  return [...stacked.reverse(), ...spec.series.filter((series) => !isStacked(series))];
}

function makeSeriesOptions({ shape, colour }: Series): uPlot.Series {
  const cssColour = getCssColour(colour);
  const hidden = { show: false };
  if (shape === "bars") {
    return {
      fill: cssColour,
      width: 0,
      points: hidden,
      paths: uPlot.paths.bars!({ size: [0.74, 56] }),
    };
  }
  if (shape === "area") return { fill: cssColour, width: 0, points: hidden };
  if (shape === "dots") {
    return {
      stroke: cssColour,
      paths: () => null,
      points: { show: true, size: 8, fill: cssColour },
    };
  }

  return { stroke: cssColour, width: 1.75, points: hidden };
}

/** Returns a function that draws labels inside the chart without overlap. */
function makeLabelDrawer({ ctx, bbox }: uPlot) {
  const scale = uPlot.pxRatio;
  const occupiedBoxes: DOMRect[] = [];
  ctx.font = `600 ${12 * scale}px ${FONT}`;
  ctx.textAlign = "left";
  ctx.textBaseline = "middle";
  return (text: string, x: number, y: number, colour: string) => {
    const [width, height] = [ctx.measureText(text).width + 12 * scale, 19 * scale];
    const left = Math.max(bbox.left + 4 * scale, Math.min(x, bbox.left + bbox.width - width));
    const box = new DOMRect(left, Math.max(y - height, 0), width, height);
    const overlapsBox = (other: DOMRect) =>
      box.left < other.right &&
      other.left < box.right &&
      box.top < other.bottom &&
      other.top < box.bottom;
    for (let other; (other = occupiedBoxes.find(overlapsBox));) {
      if (other.right + width + 8 * scale < bbox.left + bbox.width) box.x = other.right + 8 * scale;
      else box.y = other.bottom + scale;
    }
    occupiedBoxes.push(box);
    ctx.fillStyle = getCssColour("card-background");
    ctx.beginPath();
    ctx.roundRect(box.x, box.y, width, height, 4 * scale);
    ctx.fill();
    ctx.fillStyle = getCssColour(colour);
    ctx.fillText(text, box.x + 6 * scale, box.y + height / 2 + scale / 2);
  };
}

function drawAnnotations(chart: uPlot, spec: ChartSpec) {
  const { ctx, bbox } = chart;
  const scale = uPlot.pxRatio;
  const strokePath = (path: string, colour: string, width: number, dash: number[] = []) => {
    ctx.strokeStyle = getCssColour(colour);
    ctx.lineWidth = width * scale;
    ctx.setLineDash(dash.map((length) => length * scale));
    ctx.stroke(new Path2D(path));
  };
  ctx.save();
  const drawLabel = makeLabelDrawer(chart);
  const referenceLines = (spec.referenceLines ?? []).map((line) => ({
    ...line,
    pixelY: chart.valToPos(line.y, "y", true),
  }));
  for (const { pixelY, colour, dash } of referenceLines) {
    if (pixelY >= bbox.top) strokePath(`M${bbox.left} ${pixelY}h${bbox.width}`, colour, 1.5, dash);
  }
  for (const marker of spec.markers ?? []) {
    const [x, y] = [chart.valToPos(marker.x, "x", true), chart.valToPos(marker.y, "y", true)];
    const r = (marker.isKill ? 6 : 3) * scale;
    const cross = `M${x - r} ${y - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
    const ring = `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
    const colour = marker.isKill ? "kill" : "text";
    if (!narrowScreenQuery.matches || marker.label.length <= MAX_NARROW_LABEL_LENGTH)
      drawLabel(marker.label, x - 40 * scale, y - 10 * scale, colour);
    strokePath(marker.isKill ? cross : ring, "card-background", 6);
    strokePath(marker.isKill ? cross : ring, colour, 3);
  }
  for (const { label, pixelY, y, colour } of referenceLines) {
    const text = `${pixelY < bbox.top ? "↑ " : ""}${label} ${spec.formatY(y)}`;
    drawLabel(text, 0, Math.max(pixelY, bbox.top) - 2 * scale, colour);
  }
  ctx.restore();
}

/** Gives each span the first lane that is free, and drops those beyond MAX_LANE_COUNT. */
function assignLanes(spans: NonNullable<ChartSpec["spans"]>) {
  const laneEnds: number[] = [];
  return spans
    .map((span) => {
      const freeLane = laneEnds.findIndex((end) => end <= span.from);
      const lane = freeLane < 0 ? laneEnds.length : freeLane;
      laneEnds[lane] = span.to;
      return { ...span, lane };
    })
    .filter(({ lane }) => lane < MAX_LANE_COUNT);
}

/** Shortens `label` with an ellipsis to `maxWidth`. Returns "" if not even one character fits. */
function fitLabel(ctx: CanvasRenderingContext2D, label: string, maxWidth: number) {
  const characters = [...label];
  const candidates = characters.map((_, i) => `${characters.slice(0, i + 1).join("")}…`);
  return [...candidates, label].findLast((text) => ctx.measureText(text).width <= maxWidth) ?? "";
}

function drawSpans(chart: uPlot, spans: ReturnType<typeof assignLanes>) {
  const { ctx, bbox } = chart;
  const scale = uPlot.pxRatio;
  const height = (LANE_HEIGHT - 2) * scale;
  for (const { label, from, to, lane } of spans) {
    const left = chart.valToPos(from, "x", true);
    const width = Math.max(chart.valToPos(to, "x", true) - left - 2 * scale, 2 * scale);
    const top = bbox.top + bbox.height + (X_AXIS_HEIGHT + lane * LANE_HEIGHT) * scale;
    ctx.save();
    ctx.beginPath();
    ctx.roundRect(left, top, width, height, 4 * scale);
    ctx.fillStyle = getCssColour("border");
    ctx.fill();
    ctx.clip();
    ctx.font = `${12 * scale}px ${FONT}`;
    ctx.textAlign = "left";
    ctx.textBaseline = "middle";
    ctx.fillStyle = getCssColour("text");
    ctx.fillText(fitLabel(ctx, label, width - 10 * scale), left + 6 * scale, top + height / 2);
    ctx.restore();
  }
}

function computeYAxisMax(spec: ChartSpec, drawnSeries: Series[]): number {
  const dataMax = Math.max(0, ...drawnSeries.flatMap((series) => series.values.map((y) => y ?? 0)));
  const visibleLineValues = (spec.referenceLines ?? [])
    .map(({ y }) => y)
    .filter((y) => y <= dataMax * MAX_REFERENCE_LINE_RATIO);
  return Math.max(dataMax, ...visibleLineValues) * 1.08 || 1;
}

export function createChart(
  spec: ChartSpec,
  container: HTMLElement,
  onCursorMove: (index: number | null) => void,
): uPlot {
  const drawnSeries = stackSeries(spec);
  const axis = { stroke: getCssColour("muted"), font: `12px ${FONT}`, ticks: { show: false } };
  const lastX = spec.x.at(-1) ?? 0;
  const spans = assignLanes(spec.spans ?? []);
  const laneCount = Math.max(0, ...spans.map(({ lane }) => lane + 1));
  const options: uPlot.Options = {
    width: container.clientWidth,
    height: container.clientHeight,
    padding: [spec.referenceLines ? 26 : 10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: {
      x: { time: false, range: spec.discrete ? [-0.5, lastX + 0.5] : [0, lastX || 1] },
      y: { range: [0, computeYAxisMax(spec, drawnSeries)] },
    },
    axes: [
      {
        ...axis,
        size: X_AXIS_HEIGHT + laneCount * LANE_HEIGHT,
        space: Math.max(spec.formatX(0).length * 7 + 30, 70),
        grid: { show: false },
        incrs: spec.discrete ? COUNT_INCREMENTS : SECOND_INCREMENTS,
        values: (_, ticks) => ticks.map((x) => spec.formatX(x)),
      },
      {
        ...axis,
        size: spec.yUnit === "bytes" ? 68 : 50,
        space: spec.height < 100 ? 16 : 36,
        grid: { stroke: getCssColour("border"), width: 1 },
        ...(spec.yUnit && { incrs: spec.yUnit === "bytes" ? BYTE_INCREMENTS : COUNT_INCREMENTS }),
        values: (_, ticks) => ticks.map(spec.formatY),
      },
    ],
    series: [{}, ...drawnSeries.map(makeSeriesOptions)],
    hooks: {
      draw: [(chart) => drawAnnotations(chart, spec), (chart) => drawSpans(chart, spans)],
      setCursor: [(chart) => onCursorMove(chart.cursor.idx ?? null)],
    },
  };
  return new uPlot(options, [spec.x, ...drawnSeries.map((series) => series.values)], container);
}
