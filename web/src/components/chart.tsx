import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { PERIOD_FORMATTERS } from "../format";
import type { TimeStep } from "../types";
import { createChart, type ChartSpec } from "./plot";

/** Returns a discrete x axis with one index for each element of `series`. */
export function makePeriodAxis(series: { start: number }[], step: TimeStep) {
  const formatX = (index: number) =>
    series[index] ? PERIOD_FORMATTERS[step](series[index].start) : "";
  return { x: series.map((_, index) => index), formatX, discrete: true };
}

/** The legend shows the values at the cursor, which the pointer and the arrow keys move. */
export function Chart({ label, ...spec }: ChartSpec & { label: string }) {
  const containerRef = useRef<HTMLDivElement>(null);
  const chartRef = useRef<uPlot>(null);
  const [cursorIndex, setCursorIndex] = useState<number | null>(null);

  useLayoutEffect(() => {
    const container = containerRef.current!;
    const redrawChart = () => {
      chartRef.current?.destroy();
      chartRef.current = createChart(spec, container, setCursorIndex);
    };
    redrawChart();
    const resizeObserver = new ResizeObserver(() =>
      chartRef.current?.setSize({ width: container.clientWidth, height: container.clientHeight }),
    );
    resizeObserver.observe(container);
    addEventListener("theme", redrawChart);
    return () => {
      resizeObserver.disconnect();
      removeEventListener("theme", redrawChart);
      chartRef.current?.destroy();
      chartRef.current = null;
    };
  }, [JSON.stringify(spec), spec.formatX(0)]);

  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const x = step && spec.x[cursorIndex === null ? 0 : cursorIndex + step];
    if (x !== undefined)
      chartRef.current?.setCursor({ left: chartRef.current.valToPos(x, "x"), top: 1 });
  };
  const x = cursorIndex === null ? undefined : spec.x[cursorIndex];
  return (
    <figure aria-label={label} tabIndex={0} onKeyDown={onKeyDown}>
      <figcaption aria-live="polite">
        {spec.series
          .filter(({ values }) => values.some(Boolean))
          .map((series) => (
            <span>
              <i class={series.shape} style={{ background: `var(--${series.colour})` }} />
              {series.label}{" "}
              {cursorIndex !== null && <b>{spec.formatY(series.values[cursorIndex] ?? null)}</b>}
            </span>
          ))}
        <b class="x-value">{x !== undefined && spec.formatX(x)}</b>
      </figcaption>
      <div ref={containerRef} class="plot" style={{ minHeight: `${spec.height}px` }} />
    </figure>
  );
}
