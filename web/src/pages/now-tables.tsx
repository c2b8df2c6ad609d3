import type { ComponentChildren } from "preact";
import { JobName } from "../components/common";
import type { Column } from "../components/table";
import {
  UNKNOWN_PLACEHOLDER,
  formatBytes,
  formatCount,
  formatDuration,
  formatNumber,
} from "../format";
import { Link, type Query } from "../router";
import type { ClusterNode, JobIssue, NodeIssue, Provenance, RunningJob } from "./now-types";

export const formatAge = (seconds: number) =>
  seconds < 120 ? `${Math.round(seconds)} s` : formatDuration(Math.round(seconds / 60) * 60);

const formatUsageOfCount = (usage: number | null, count: number | null) =>
  `${usage?.toFixed(1) ?? UNKNOWN_PLACEHOLDER}${count === null ? "" : ` of ${count}`}`;

const renderFilterLink = (query: Query, text: string) => (
  <Link to={{ page: "now", query }}>{text}</Link>
);

/** A bar of `used` against `capacity`, followed by both sizes. */
function CapacityBar(props: {
  used: number | null;
  capacity: number | null;
  prefix?: string;
  suffix?: string;
  state: "normal" | "alert" | "stale";
}) {
  const { used, capacity } = props;
  return (
    <span class={`capacity-bar ${props.state}`}>
      <span class="track">
        {used !== null && !!capacity && (
          <span style={{ width: `${Math.min(used / capacity, 1) * 100}%` }} />
        )}
      </span>
      <span>
        {used !== null && props.prefix}
        <b>{formatBytes(used)}</b>{" "}
        <span class="muted">
          of {formatBytes(capacity)}
          {props.suffix}
        </span>
      </span>
    </span>
  );
}

const getBarState = (row: Provenance, isAlert: boolean) =>
  row.is_stale ? "stale" : isAlert ? "alert" : "normal";

const JOB_ISSUE_FORMATTERS: Record<JobIssue, (job: RunningJob) => string> = {
  memory_overuse: (job) => `${formatBytes(job.over_bytes)} over`,
  cpu_overuse: () => "Over its cores",
  hung: (job) => `Hung? Idle ${formatAge(job.idle_seconds ?? 0)}`,
  idle_gpus: (job) => (job.idle_gpus ? formatCount(job.idle_gpus, "idle GPU") : "Idle GPUs"),
};

const NODE_ISSUE_FORMATTERS: Record<NodeIssue, (node: ClusterNode) => string> = {
  near_limit: () => "Near its limit",
  overloaded: () => "Overloaded",
  agent_silent: (node) => `Agent silent for ${formatAge(node.agent_age_seconds ?? 0)}`,
};

const SEVERE_ISSUES = new Set<JobIssue | NodeIssue>(["memory_overuse", "near_limit", "overloaded"]);

function makeIssueColumn<Issue extends JobIssue | NodeIssue, Row extends { issues: Issue[] }>(
  formatters: Record<Issue, (row: Row) => string>,
): Column<Row> {
  return {
    key: "issues",
    title: "Issues",
    isText: true,
    getValue: (row) => row.issues.join(" ") || null,
    renderCell: (row) =>
      row.issues.length > 0 && (
        <span class="issue-list">
          {row.issues.map((issue) => (
            <span class={`badge ${SEVERE_ISSUES.has(issue) ? "danger" : "warning"}`}>
              {formatters[issue](row)}
            </span>
          ))}
        </span>
      ),
  };
}

const SOURCE_COLUMN: Column<Provenance> = {
  key: "age_seconds",
  title: "Data",
  getValue: (row) => row.age_seconds,
  renderCell: ({ source, age_seconds, is_stale }) =>
    is_stale ? (
      <span class="warning">stale, {formatAge(age_seconds)} old</span>
    ) : (
      <span class="muted">
        {source}, {formatAge(age_seconds)}
      </span>
    ),
};

function makeTextColumn<Row>(
  key: string,
  title: string,
  getValue: (row: Row) => string | null,
  renderText: (text: string, row: Row) => ComponentChildren,
): Column<Row> {
  const renderCell = (row: Row) => {
    const text = getValue(row);
    return text ? renderText(text, row) : UNKNOWN_PLACEHOLDER;
  };
  return { key, title, isText: true, getValue, renderCell };
}

export const JOB_COLUMNS: Column<RunningJob>[] = [
  makeTextColumn(
    "job_id",
    "Job",
    (job) => job.job_id,
    (id, { name }) => (
      <>
        <b>{id}</b> {name && <JobName name={name} />}
      </>
    ),
  ),
  makeTextColumn(
    "user",
    "User",
    (job) => job.user,
    (user) => renderFilterLink({ user }, user),
  ),
  makeTextColumn(
    "hosts",
    "Node",
    (job) => job.hosts[0] ?? null,
    (host, { hosts }) => (
      <>
        {renderFilterLink({ host }, host)}
        {hosts.length > 1 && <span class="muted"> +{hosts.length - 1}</span>}
      </>
    ),
  ),
  {
    key: "elapsed_seconds",
    title: "Running",
    getValue: (job) => job.elapsed_seconds,
    renderCell: ({ elapsed_seconds }) =>
      elapsed_seconds === null ? UNKNOWN_PLACEHOLDER : formatAge(elapsed_seconds),
  },
  {
    key: "needed_bytes",
    title: "Memory, of reserved",
    isText: true,
    getValue: (job) => job.needed_bytes ?? 0,
    renderCell: (job) => (
      <CapacityBar
        used={job.needed_bytes}
        capacity={job.reserved_bytes}
        prefix={`${job.source === "scheduler" ? "peak " : ""}${job.is_partial ? "≥ " : ""}`}
        suffix={job.kept_limit_bytes ? `, limit ${formatBytes(job.kept_limit_bytes)}` : ""}
        state={getBarState(job, job.issues.includes("memory_overuse"))}
      />
    ),
  },
  {
    key: "cores_used",
    title: "Cores",
    getValue: (job) => job.cores_used,
    renderCell: (job) => formatUsageOfCount(job.cores_used, job.cores),
  },
  {
    key: "gpus",
    title: "Busy GPUs",
    getValue: (job) => job.gpus || null,
    renderCell: (job) => !!job.gpus && formatUsageOfCount(job.busy_gpus, job.gpus),
  },
  makeIssueColumn<JobIssue, RunningJob>(JOB_ISSUE_FORMATTERS),
  SOURCE_COLUMN,
];

export const NODE_COLUMNS: Column<ClusterNode>[] = [
  makeTextColumn(
    "host",
    "Node",
    (node) => node.host,
    (host) => renderFilterLink({ host }, host),
  ),
  {
    key: "jobs",
    title: "Jobs",
    getValue: (node) => node.jobs,
    renderCell: (node) => formatNumber(node.jobs),
  },
  {
    key: "reserved_bytes",
    title: "Reserved",
    getValue: (node) => node.reserved_bytes,
    renderCell: (node) => formatBytes(node.reserved_bytes),
  },
  {
    key: "load",
    title: "Load",
    getValue: (node) => node.load,
    renderCell: (node) => formatUsageOfCount(node.load, node.cores),
  },
  {
    key: "used_bytes",
    title: "Memory in use",
    isText: true,
    getValue: (node) => node.used_bytes,
    renderCell: (node) => (
      <CapacityBar
        used={node.used_bytes}
        capacity={node.memory_bytes}
        state={getBarState(node, node.issues.includes("near_limit"))}
      />
    ),
  },
  makeIssueColumn<NodeIssue, ClusterNode>(NODE_ISSUE_FORMATTERS),
  SOURCE_COLUMN,
];
