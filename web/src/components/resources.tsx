// A job's cores, run time and GPUs, each against what it was given.
import { formatBytes, formatCompact, formatCount, formatDuration, formatPercent } from "../format";
import type { Job } from "../types";
import { Tile } from "./common";

function UsageBar({ fraction }: { fraction: number | null }) {
  if (fraction === null) return null;
  return (
    <div class="tile-bar" aria-hidden="true">
      <span style={{ width: `${Math.min(fraction, 1) * 100}%` }} />
    </div>
  );
}

function CoreTile({ job }: { job: Job }) {
  const { cpu_seconds: cpuSeconds, elapsed_seconds: elapsed, cpu_efficiency: efficiency } = job;
  const busyCores = cpuSeconds !== null && elapsed ? cpuSeconds / elapsed : null;
  return (
    <Tile
      label="Cores in use"
      value={formatCompact(busyCores)}
      unit={job.cores === null ? undefined : `of ${job.cores}`}
    >
      <UsageBar fraction={efficiency} />
      {busyCores === null && "its record gives no CPU time"}
      {efficiency !== null && `${formatPercent(efficiency)} busy, on average`}
    </Tile>
  );
}

function TimeTile({ job: { elapsed_seconds: elapsed, time_limit_seconds: limit } }: { job: Job }) {
  const fraction = elapsed !== null && limit ? elapsed / limit : null;
  return (
    <Tile
      label="Run time"
      value={formatDuration(elapsed)}
      unit={limit === null ? undefined : `of ${formatDuration(limit)}`}
    >
      <UsageBar fraction={fraction} />
      {limit === null && "its record gives no time limit"}
      {fraction !== null && `${formatPercent(fraction)} of its time limit`}
    </Tile>
  );
}

function GpuTile({ job }: { job: Job }) {
  if (!job.gpus && job.gpu_peak_bytes === null) return null;
  const details = [
    job.gpu_utilization === null && "utilisation unknown",
    job.gpu_peak_bytes !== null && `${formatBytes(job.gpu_peak_bytes)} of GPU memory at the peak`,
    job.unused_gpus && `${job.unused_gpus} unused`,
  ];
  return (
    <Tile
      label="GPUs busy"
      value={formatPercent(job.gpu_utilization)}
      unit={job.gpus ? `of ${formatCount(job.gpus, "GPU")}` : undefined}
    >
      <UsageBar fraction={job.gpu_utilization} />
      {details.filter(Boolean).join(" · ")}
    </Tile>
  );
}

export function ResourceTiles({ job }: { job: Job }) {
  return (
    <div class="tiles">
      <CoreTile job={job} />
      <TimeTile job={job} />
      <GpuTile job={job} />
    </div>
  );
}
