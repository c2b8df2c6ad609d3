// The charts of one measured job.
import { formatBytes, formatCompact, formatDuration } from "../format";
import { getDistinctAllocation } from "../job";
import type { JobDetails, Measurement } from "../types";
import { Chart } from "./chart";
import { Card } from "./common";
import type { ChartSpec, Series } from "./plot";
import { formatStageName } from "./stages";

export const KILL_VERDICTS = ["out_of_memory", "miscounted", "host_out_of_memory"];

function getTimelineColumn({ timeline }: Measurement, name: string): number[] {
  const index = timeline.columns.indexOf(name);
  return timeline.rows.map((row) => row[index] ?? 0);
}

/** Returns lines for the request, allocation, limit and reported peak, where they are known. */
function makeReferenceLines(details: JobDetails): NonNullable<ChartSpec["referenceLines"]> {
  const request = details.job.requested_bytes;
  const allocation = getDistinctAllocation(details.job);
  const limit = details.limit_bytes;
  const lines: NonNullable<ChartSpec["referenceLines"]> = [];
  if (request) lines.push({ label: "Request", y: request, colour: "text", dash: [7, 4] });
  if (allocation) lines.push({ label: "Allocation", y: allocation, colour: "text", dash: [] });
  if (limit && limit !== request && limit !== allocation)
    lines.push({ label: "Limit", y: limit, colour: "kill", dash: [] });
  if (details.reported_bytes) {
    const label = `${details.reporter} reported`;
    lines.push({ label, y: details.reported_bytes, colour: "muted", dash: [2, 3] });
  }
  return lines;
}

function makeMarkers(
  details: JobDetails,
  measured: Measurement,
  finalNeededBytes: number,
): NonNullable<ChartSpec["markers"]> {
  const endSeconds = getTimelineColumn(measured, "seconds").at(-1) ?? 0;
  const largestProgram = measured.holders[0];
  const programLabel =
    largestProgram?.name &&
    largestProgram.name + (largestProgram.processes > 1 ? ` ×${largestProgram.processes}` : "");
  const programSuffix = programLabel ? `, mostly ${programLabel}` : "";
  const peak = {
    label: `Peak ${formatBytes(measured.peak_bytes)}${programSuffix}`,
    x: Math.min(measured.peak_seconds, endSeconds),
    y: measured.peak_bytes,
  };
  if (!KILL_VERDICTS.includes(details.verdict)) return [peak];
  const killLabel = details.victim ? `${details.victim} killed` : "Killed";
  if (peak.x > endSeconds * 0.9)
    return [{ ...peak, label: `${killLabel} · ${peak.label}`, isKill: true }];
  return [{ label: killLabel, x: endSeconds, y: finalNeededBytes, isKill: true }, peak];
}

/** Returns a span for each stage that took at least 2% of the peak or of the time. */
function makeStageSpans(measured: Measurement): NonNullable<ChartSpec["spans"]> {
  const endSeconds = getTimelineColumn(measured, "seconds").at(-1) ?? 0;
  const spans = measured.stages
    .filter(
      (stage) =>
        stage.peak_bytes >= measured.peak_bytes / 50 || stage.duration_seconds >= endSeconds / 50,
    )
    .map((stage) => ({
      label: formatStageName(stage),
      from: stage.start_seconds,
      to: Math.min(stage.end_seconds, endSeconds),
    }));
  return spans.length > 1 ? spans : [];
}

export function MemoryChart({ details, measured }: { details: JobDetails; measured: Measurement }) {
  const makeAreaSeries = (label: string, colour: Series["colour"], name: string): Series => ({
    label,
    colour,
    shape: "area",
    values: getTimelineColumn(measured, name),
  });
  const neededSeries = [
    makeAreaSeries("Needed: private", "used", "anonymous_bytes"),
    makeAreaSeries("Needed: shared", "shared", "shared_bytes"),
    makeAreaSeries("Needed: swapped out", "swap", "swap_bytes"),
  ];
  const finalNeededBytes = neededSeries.reduce((sum, { values }) => sum + (values.at(-1) ?? 0), 0);
  const series = [...neededSeries, makeAreaSeries("File cache, not needed", "idle", "cache_bytes")];
  const referenceLines = makeReferenceLines(details);
  const markers = makeMarkers(details, measured, finalNeededBytes);
  return (
    <Card title="Memory over time">
      <Chart
        label="Memory over time"
        height={300}
        x={getTimelineColumn(measured, "seconds")}
        formatX={formatDuration}
        formatY={formatBytes}
        yUnit="bytes"
        series={series}
        referenceLines={referenceLines}
        markers={markers}
        spans={makeStageSpans(measured)}
      />
      <ul class="marker-list">
        {markers.map(({ label, isKill }) => (
          <li class={isKill ? "danger" : ""}>
            {isKill ? "✕" : "○"} {label}
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function CpuChart({ details, measured }: { details: JobDetails; measured: Measurement }) {
  const times = getTimelineColumn(measured, "seconds");
  const cpuSeconds = getTimelineColumn(measured, "cpu_seconds");
  // The kernel counts CPU time in ticks, so a rate needs a window of many ticks.
  const windowSeconds = Math.max(0.25, (times.at(-1) ?? 0) / 50);
  const values = times.map((time, i) => {
    const startIndex = times.findLastIndex((earlier) => earlier <= time - windowSeconds);
    const seconds = Math.max(time - (times[startIndex] ?? 0), windowSeconds);
    return Math.max((cpuSeconds[i] ?? 0) - (cpuSeconds[startIndex] ?? 0), 0) / seconds;
  });
  const { cores } = details.job;
  return (
    <Card title="CPU" subtitle="cores in use">
      <Chart
        label="Cores in use over time"
        height={150}
        x={times}
        formatX={formatDuration}
        formatY={formatCompact}
        series={[{ label: "In use", colour: "shared", shape: "area", values }]}
        referenceLines={
          cores ? [{ label: "Dedicated", y: cores, colour: "text", dash: [7, 4] }] : []
        }
      />
    </Card>
  );
}
