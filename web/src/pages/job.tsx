import { useFetch } from "../api";
import { Advice, renderInlineCode } from "../components/advice";
import { Chart } from "../components/chart";
import { AsyncContent, Badge, Card, Heading, Snippet } from "../components/common";
import { Breadcrumbs } from "../components/controls";
import { JOB_COLUMNS, VerdictBadge } from "../components/job-columns";
import type { Colour } from "../components/plot";
import { ResourceTiles } from "../components/resources";
import { StageTable } from "../components/stages";
import { SortedTable, useSortOrder } from "../components/table";
import { CpuChart, KILL_VERDICTS, MemoryChart } from "../components/timeline";
import { formatBytes, formatDateTime, parseEpochSeconds } from "../format";
import { ATTEMPT_PARAMETERS, getDistinctAllocation } from "../job";
import { Link, encodeQuery, pickParameters, type Route } from "../router";
import type { Job, JobDetails } from "../types";

interface Bar {
  label: string;
  value: number | null;
  colour: Colour;
  note?: string | null;
}

const METRIC_COLOURS = {
  reported: "shared",
  measured: "used",
  request: "waste",
  allocation: "waste",
  limit: "idle",
} as const;

function BarList({ bars }: { bars: Bar[] }) {
  const maxValue = Math.max(...bars.map(({ value }) => value ?? 0)) || 1;
  return (
    <dl class="bar-list">
      {bars.map(({ label, value, colour, note }) => (
        <div>
          <dt>{label}</dt>
          <dd>
            <span class="track">
              <i
                style={{
                  width: `${((value ?? 0) / maxValue) * 100}%`,
                  background: `var(--${colour})`,
                }}
              />
            </span>
            <b>{formatBytes(value)}</b>
          </dd>
          {note && <dd class="cell-note">{note}</dd>}
        </div>
      ))}
    </dl>
  );
}

function VerdictHeading({ details }: { details: JobDetails }) {
  const { job } = details;
  const metadata = [
    job.user,
    job.cluster && `cluster ${job.cluster}`,
    job.queue && `queue ${job.queue}`,
    job.hosts && `on ${job.hosts}`,
    job.start_time && `started ${formatDateTime(parseEpochSeconds(job.start_time))}`,
    job.end_time && `ended ${formatDateTime(parseEpochSeconds(job.end_time))}`,
  ];
  return (
    <div>
      <Heading title={details.summary} />
      <p class="muted metadata">
        <VerdictBadge job={job} />
        {details.confidence !== "sure" && <Badge code={details.confidence} />}
        {metadata.filter(Boolean).join(" · ")}
      </p>
    </div>
  );
}

function RecommendationCard({ details }: { details: JobDetails }) {
  return (
    <section class="card recommendation">
      <h2>What to do</h2>
      <Advice
        paragraphs={details.advice_text}
        directives={details.changes.directives.join("\n")}
        fittingNodeCount={details.advice?.nodes_that_fit}
      />
    </section>
  );
}

function MemoryCard({ details }: { details: JobDetails }) {
  const bars = details.memory_metrics.map(({ kind, label, bytes, note }): Bar => ({
    label,
    value: bytes,
    colour: METRIC_COLOURS[kind],
    note,
  }));
  return (
    <Card title="Memory">
      {bars.length ? <BarList bars={bars} /> : <p class="muted">Its record gives no figure.</p>}
    </Card>
  );
}

function EvidenceCard({ details }: { details: JobDetails }) {
  const { findings } = details;
  const evidence = [...details.evidence, ...details.applied_changes];
  if (evidence.length + findings.length === 0) return null;
  return (
    <Card title="Evidence and findings">
      <ul class="findings">
        {evidence.map((sentence) => (
          <li>{renderInlineCode(sentence)}</li>
        ))}
        {findings.map((finding) => (
          <li>
            <b>{finding.message}</b> <span class="badge">{finding.code}</span>
            <p class="muted">{finding.evidence}</p>
            {finding.fix && <p>{renderInlineCode(finding.fix)}</p>}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function UnmeasuredJobCard() {
  return (
    <Card title="Memory over time">
      <p class="muted">This job was not measured. To see it here next time, start it with:</p>
      <Snippet text="jobfit run -- YOUR_COMMAND" />
    </Card>
  );
}

function PeakBreakdown({ details: { measured, hosts } }: { details: JobDetails }) {
  const programBars = (measured?.holders ?? []).map(
    ({ name, processes, needed_bytes: value }): Bar => {
      return {
        label: `${name ?? "?"}${processes > 1 ? ` ×${processes}` : ""}`,
        value,
        colour: "used",
      };
    },
  );
  const hostBars = hosts.map(({ host, peak_bytes: value }): Bar => {
    return { label: host, value, colour: "used" };
  });
  return (
    <>
      {programBars.length > 0 && (
        <Card title="Processes at the peak">
          <BarList bars={programBars} />
        </Card>
      )}
      {hostBars.length > 1 && (
        <Card title="Peak on each host">
          <BarList bars={hostBars} />
        </Card>
      )}
    </>
  );
}

function OtherRuns({ details: { other_runs: latestFirst, job } }: { details: JobDetails }) {
  const sorting = useSortOrder(undefined, "-end_time");
  if (latestFirst.length === 0) return null;
  const runs = latestFirst.toReversed();
  const getPeaks = (isKilled: boolean) =>
    runs.map((run) => (KILL_VERDICTS.includes(run.verdict) === isKilled ? run.peak_bytes : null));
  const allRunsRoute = {
    page: "",
    query: { days: "all", user: job.user ?? "", name: job.name ?? "" },
  };
  return (
    <Card title="Other runs of this job" actions={<Link to={allRunsRoute}>All runs</Link>}>
      <Chart
        label="Peak and request of other runs"
        height={170}
        discrete
        x={runs.map((_, index) => index)}
        formatX={(index) => runs[index]?.job_id ?? ""}
        formatY={formatBytes}
        yUnit="bytes"
        series={[
          { label: "Peak", colour: "used", shape: "bars", values: getPeaks(false) },
          { label: "Peak when killed", colour: "kill", shape: "bars", values: getPeaks(true) },
          {
            label: "Request",
            colour: "waste",
            shape: "dots",
            values: runs.map((run) => run.requested_bytes),
          },
          {
            label: "Allocation",
            colour: "text",
            shape: "dots",
            values: runs.map(getDistinctAllocation),
          },
        ]}
      />
      <div class="job-table">
        <SortedTable label="Other runs" columns={JOB_COLUMNS} rows={latestFirst} {...sorting} />
      </div>
    </Card>
  );
}

export function JobDetailsView({ details }: { details: JobDetails }) {
  const { measured } = details;
  const hasTimeline = measured && measured.timeline.rows.length > 1;
  return (
    <article class="stack">
      <VerdictHeading details={details} />
      <div class="columns equal-width">
        <RecommendationCard details={details} />
        <MemoryCard details={details} />
      </div>
      <ResourceTiles job={details.job} />
      {hasTimeline && <MemoryChart details={details} measured={measured} />}
      {measured && <StageTable measured={measured} />}
      <EvidenceCard details={details} />
      <div class="cards">
        {hasTimeline && <CpuChart details={details} measured={measured} />}
        {!measured && <UnmeasuredJobCard />}
        <PeakBreakdown details={details} />
      </div>
      <OtherRuns details={details} />
    </article>
  );
}

export function JobPage({ route }: { route: Route }) {
  const fetchState = useFetch<JobDetails>(
    `job${encodeQuery(pickParameters(route.query, ATTEMPT_PARAMETERS))}`,
  );
  const renderBreadcrumbs = ({ account, group, user, name, job_id: id }: Job) => {
    const teamFilter = account ? { account } : { group: group ?? "" };
    const query = { days: "all", ...teamFilter, user: user ?? "", name: name ?? "" };
    return <Breadcrumbs route={{ page: "", query }} rootLabel="Overview" leafLabel={id ?? ""} />;
  };
  return (
    <AsyncContent fetchState={fetchState}>
      {(details) => (
        <>
          <div class="toolbar">{renderBreadcrumbs(details.job)}</div>
          <JobDetailsView details={details} />
        </>
      )}
    </AsyncContent>
  );
}
