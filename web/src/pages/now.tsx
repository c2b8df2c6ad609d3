import "./now.css";
import { useFetch } from "../api";
import { AsyncContent, Card, Heading, Snippet, Tile } from "../components/common";
import { Breadcrumbs, SegmentedControl } from "../components/controls";
import { SortedTable, useSortOrder } from "../components/table";
import { formatBytes, formatCount, formatNumber, formatPercent } from "../format";
import { FILTER_PARAMETERS, encodeQuery, pickParameters, type Route } from "../router";
import { JOB_COLUMNS, NODE_COLUMNS, formatAge } from "./now-tables";
import type { ClusterReport } from "./now-types";

const POLL_SECONDS = 5;
const PENDING_POLL_SECONDS = 1;
const MAX_ROW_COUNT = 200;
const ISSUE_OPTIONS = {
  "": "All",
  memory_overuse: "Memory",
  cpu_overuse: "Cores",
  hung: "Hung",
  idle_gpus: "Idle GPUs",
};

function SourceList({ report }: { report: ClusterReport }) {
  const { agent_age_seconds, scheduler_age_seconds, scheduler, totals } = report;
  return (
    <p class="source-list muted">
      {agent_age_seconds !== null && (
        <span>
          {formatCount(totals.agent_nodes, "agent")}, up to {formatAge(agent_age_seconds)} old
        </span>
      )}
      {scheduler_age_seconds !== null && (
        <span>
          {scheduler}, {formatAge(scheduler_age_seconds)} old
        </span>
      )}
    </p>
  );
}

function Headline({ totals }: Pick<ClusterReport, "totals">) {
  const { jobs, measured_jobs, needed_bytes, reserved_bytes, agent_jobs, stale_jobs } = totals;
  const hasUsage = needed_bytes !== null && !!reserved_bytes;
  return (
    <div>
      <Heading title="Now">
        {jobs === 0 && stale_jobs > 0
          ? "No current data"
          : `${formatCount(jobs, "job")} ${jobs === 1 ? "is" : "are"} running`}
        {hasUsage && (
          <>
            {measured_jobs === jobs
              ? ", using"
              : `. The ${formatNumber(measured_jobs)} measured ${measured_jobs === 1 ? "uses" : "use"}`}{" "}
            <em>{formatPercent(needed_bytes / reserved_bytes)}</em> of the memory reserved
          </>
        )}
      </Heading>
      <p class="muted">
        {hasUsage && `${formatBytes(needed_bytes)} of ${formatBytes(reserved_bytes)}. `}
        {agent_jobs < jobs &&
          `For ${formatCount(jobs - agent_jobs, "job")} without an agent, ` +
            "the scheduler gives at most the peak memory and the mean cores so far. "}
        {stale_jobs > 0 &&
          `The totals omit ${formatCount(stale_jobs, "job")} whose agent has stopped reporting.`}
      </p>
    </div>
  );
}

function IssueTiles({ totals: { job_issues, node_issues } }: Pick<ClusterReport, "totals">) {
  const tiles = [
    ["Over on memory", job_issues.memory_overuse, "job", "above the request"],
    ["Over on cores", job_issues.cpu_overuse, "job", "above the allocation"],
    ["Probably hung", job_issues.hung, "job", "using no CPU time"],
    ["Idle GPUs", job_issues.idle_gpus, "job", "with unused GPUs"],
    ["Near the limit", node_issues.near_limit, "node", "little memory left"],
    ["Overloaded", node_issues.overloaded, "node", "load over 2 × cores"],
  ] as const;
  return (
    <div class="tiles issue-tiles">
      {tiles.map(([label, count, noun, description]) => (
        <div class={count ? "has-issue" : ""}>
          <Tile
            label={label}
            value={formatNumber(count)}
            unit={count === null ? "" : `${noun}${count === 1 ? "" : "s"}`}
          >
            {count === null ? "not measured" : description}
          </Tile>
        </div>
      ))}
    </div>
  );
}

const describeRows = (rowCount: number, totalCount: number, order: string) =>
  rowCount < totalCount
    ? `${order}; the first ${formatNumber(rowCount)} of ${formatNumber(totalCount)}`
    : order;

function ClusterTables({ report, route }: { report: ClusterReport; route: Route }) {
  const { jobs, nodes, totals, matching_jobs } = report;
  const jobSorting = useSortOrder(route, "");
  const nodeSorting = useSortOrder(undefined, "");
  const issueControl = (
    <SegmentedControl
      route={route}
      label="Issue"
      name="issue"
      options={ISSUE_OPTIONS}
      selected={route.query.issue ?? ""}
    />
  );
  return (
    <>
      <Card
        title="Running jobs"
        subtitle={describeRows(jobs.length, matching_jobs, "the worst overusers first")}
        actions={issueControl}
      >
        {jobs.length ? (
          <SortedTable label="Running jobs" columns={JOB_COLUMNS} rows={jobs} {...jobSorting} />
        ) : (
          <p class="empty-state">No running job matches.</p>
        )}
      </Card>
      {nodes.length > 0 && (
        <Card
          title="Nodes"
          subtitle={describeRows(nodes.length, totals.nodes, "those with issues first")}
        >
          <SortedTable label="Nodes" columns={NODE_COLUMNS} rows={nodes} {...nodeSorting} />
        </Card>
      )}
    </>
  );
}

function EmptyCluster({ report }: { report: ClusterReport }) {
  if (report.is_pending) return <p class="empty-state">Loading…</p>;
  const hasSource = report.has_agents || report.scheduler_age_seconds !== null;
  return (
    <div class="card empty-state">
      <Heading title={hasSource ? "No running job to show" : "No running job is reported"} />
      {!hasSource && (
        <>
          <p>
            This page needs the scheduler’s commands on the server’s PATH, or the agent on each
            node:
          </p>
          <Snippet text="jobfit agent" />
        </>
      )}
    </div>
  );
}

export function NowPage({ route }: { route: Route }) {
  const parameters = pickParameters(route.query, [...FILTER_PARAMETERS, "issue"]);
  const fetchState = useFetch<ClusterReport>(
    `now${encodeQuery({ ...parameters, limit: String(MAX_ROW_COUNT) })}`,
    (report) => (report?.is_pending ? PENDING_POLL_SECONDS : POLL_SECONDS),
  );
  return (
    <>
      <div class="toolbar">
        <Breadcrumbs route={route} rootLabel="Now" />
        {fetchState.data && !fetchState.error && <SourceList report={fetchState.data} />}
      </div>
      <AsyncContent fetchState={fetchState}>
        {(report) => (
          <>
            {report.warnings.map((warning) => (
              <p class="card source-warning" role="status">
                {warning.charAt(0).toUpperCase() + warning.slice(1)}
              </p>
            ))}
            {report.totals.jobs + report.totals.stale_jobs + report.totals.nodes > 0 ? (
              <>
                <Headline totals={report.totals} />
                <IssueTiles totals={report.totals} />
                <ClusterTables report={report} route={route} />
              </>
            ) : (
              <EmptyCluster report={report} />
            )}
          </>
        )}
      </AsyncContent>
    </>
  );
}
