// The columns of a table of jobs, and of its CSV export.
import type { ComponentChildren } from "preact";
import {
  UNKNOWN_PLACEHOLDER,
  formatBytes,
  formatDateTime,
  formatDuration,
  formatNumber,
  formatPercent,
  parseEpochSeconds,
} from "../format";
import { getDistinctAllocation, getJobRoute } from "../job";
import { Link } from "../router";
import type { Job } from "../types";
import { Badge, JobName, Meter } from "./common";
import { makeFieldColumn, type Column } from "./table";

const BOUND_PREFIXES = { none: "", lower: "≥ ", upper: "≤ " };

const renderWithNote = (value: ComponentChildren, note: string | null | false) => (
  <>
    {value}
    {note && <div class="cell-note">{note}</div>}
  </>
);

const makeColumn = (
  key: keyof Job,
  title: string,
  renderCell: (job: Job) => ComponentChildren,
  isText = false,
): Column<Job> => ({ key, title, isText, getValue: (job) => job[key] ?? null, renderCell });

function renderRequest(job: Job) {
  const allocation = getDistinctAllocation(job);
  return renderWithNote(
    formatBytes(job.requested_bytes),
    allocation !== null && `${formatBytes(allocation)} allocated`,
  );
}

const renderPeak = (job: Job) =>
  renderWithNote(
    BOUND_PREFIXES[job.demand_bound ?? "none"] + formatBytes(job.peak_bytes),
    job.peak_note ?? (job.peak_source === "measured" && "measured"),
  );

const renderRunTime = ({ elapsed_seconds: elapsed, time_limit_seconds: limit }: Job) =>
  renderWithNote(formatDuration(elapsed), limit !== null && `of ${formatDuration(limit)}`);

const renderBusyCount = (count: number | null, busyFraction: number | null) =>
  renderWithNote(
    formatNumber(count),
    busyFraction !== null && `${formatPercent(busyFraction)} busy`,
  );

/** A pending job has the verdict `running`. */
export const VerdictBadge = ({ job }: { job: Job }) => (
  <Badge code={job.state === "PENDING" ? job.state : job.verdict} />
);

export const JOB_COLUMNS: Column<Job>[] = [
  makeColumn(
    "job_id",
    "Job",
    (job) => <Link to={getJobRoute(job)}>{job.job_id ?? UNKNOWN_PLACEHOLDER}</Link>,
    true,
  ),
  makeColumn(
    "name",
    "Name",
    ({ name }) => (name ? <JobName name={name} /> : UNKNOWN_PLACEHOLDER),
    true,
  ),
  makeColumn("user", "User", ({ user }) => user ?? UNKNOWN_PLACEHOLDER, true),
  makeColumn("verdict", "Result", (job) => <VerdictBadge job={job} />, true),
  makeFieldColumn("end_time", "Ended", (time) => formatDateTime(parseEpochSeconds(time))),
  makeColumn("elapsed_seconds", "Ran for", renderRunTime),
  makeColumn("cores", "Cores", (job) => renderBusyCount(job.cores, job.cpu_efficiency)),
  {
    ...makeColumn("gpus", "GPUs", (job) => renderBusyCount(job.gpus, job.gpu_utilization)),
    getValue: ({ gpus }) => gpus || null,
  },
  makeColumn("requested_bytes", "Request", renderRequest),
  makeColumn("peak_bytes", "Peak", renderPeak),
  makeFieldColumn("memory_efficiency", "Allocation used", (value) => <Meter value={value} />),
];

// Programs may read the CSV by position, so a new key goes last.
const CSV_KEYS: (keyof Job)[] = [
  "job_id",
  "name",
  "user",
  "state",
  "end_time",
  "elapsed_seconds",
  "cores",
  "requested_bytes",
  "peak_bytes",
  "memory_efficiency",
  "allocated_bytes",
  "verdict",
  "peak_source",
  "reported_kind",
  "demand_bound",
  "peak_note",
  "cluster",
  "start_time",
  "time_limit_seconds",
  "cpu_efficiency",
  "gpus",
  "gpu_utilization",
  "gpu_peak_bytes",
];

export const JOB_CSV_COLUMNS = CSV_KEYS.map((key) => makeColumn(key, key, () => null));
