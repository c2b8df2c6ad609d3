// The part of the Impact page about the requests that jobfit changed.
import { Card, JobName, Snippet, Tile } from "../components/common";
import {
  CsvButton,
  SortedTable,
  makeFieldColumn,
  useSortOrder,
  type Column,
} from "../components/table";
import {
  UNKNOWN_PLACEHOLDER,
  formatBytes,
  formatCompact,
  formatCount,
  formatDateTime,
  formatNumber,
  parseEpochSeconds,
} from "../format";
import { Link } from "../router";
import type { CausedKill, Impact } from "./impact-types";

const CAUSE_LABELS = { lowered_limit: "Reached the limit", host_out_of_memory: "Node ran out" };

const renderJobLink = ({ job_id: id, cluster, start_time: start }: CausedKill) => (
  <Link
    to={{
      page: "job",
      query: { id, cluster: cluster ?? undefined, start: parseEpochSeconds(start)?.toString() },
    }}
  >
    {id}
  </Link>
);

const KILL_COLUMNS: Column<CausedKill>[] = [
  {
    key: "job_id",
    title: "Job",
    isText: true,
    getValue: (kill) => kill.job_id,
    renderCell: renderJobLink,
  },
  {
    key: "name",
    title: "Job name",
    isText: true,
    getValue: (kill) => kill.name,
    renderCell: ({ name }) => (name ? <JobName name={name} /> : UNKNOWN_PLACEHOLDER),
  },
  { ...makeFieldColumn<CausedKill, "user">("user", "User", (user) => user), isText: true },
  {
    ...makeFieldColumn<CausedKill, "cause">("cause", "Cause", (cause) => CAUSE_LABELS[cause]),
    isText: true,
  },
  makeFieldColumn("end_time", "Killed", (time) => formatDateTime(parseEpochSeconds(time))),
  makeFieldColumn("original_requested_bytes", "Owner’s request", formatBytes),
  makeFieldColumn("requested_bytes", "Lowered to", formatBytes),
  makeFieldColumn("lost_hours", "Hours lost", formatCompact),
];

function TakeOverTiles({ totals }: { totals: Impact["take_over"] }) {
  return (
    <div class="tiles">
      <Tile label="Net saving" value={formatCompact(totals.net_gib_hours)} unit="GiB-hours">
        {totals.unknown_time_jobs > 0
          ? `without ${formatCount(totals.unknown_time_jobs, "job")} of unknown run time`
          : "after raises and lost work"}
      </Tile>
      <Tile label="Requests lowered" value={formatNumber(totals.lowered_jobs)}>
        {formatCompact(totals.saved_gib_hours)} GiB-hours saved
      </Tile>
      <Tile label="Requests raised" value={formatNumber(totals.raised_jobs)}>
        {formatCompact(totals.added_gib_hours)} GiB-hours added
      </Tile>
      <Tile label="Kills caused" value={formatNumber(totals.kills)}>
        {formatCompact(totals.lost_gib_hours)} GiB-hours lost, in {formatCompact(totals.lost_hours)}{" "}
        h of work
      </Tile>
    </div>
  );
}

export function TakeOverImpact({ impact: { take_over: totals, kills } }: { impact: Impact }) {
  const sorting = useSortOrder(undefined, "-end_time");
  if (totals.jobs === 0) {
    return (
      <Card title="Take-over">
        <div class="impact-hint">
          <p>
            No job of this period records that jobfit changed its request. To see what that would
            save:
          </p>
          <Snippet text="jobfit backtest" />
        </div>
      </Card>
    );
  }
  return (
    <section class="stack" aria-labelledby="take-over-heading">
      <h2 id="take-over-heading" class="impact-section">
        Take-over <span class="muted">requests that jobfit changed</span>
      </h2>
      <TakeOverTiles totals={totals} />
      {kills.length > 0 && (
        <Card
          title="Kills caused"
          subtitle={
            kills.length < totals.kills
              ? `the latest ${formatNumber(kills.length)} of ${formatNumber(totals.kills)}`
              : "jobs killed below their owner’s request"
          }
          actions={<CsvButton fileSuffix="kills" columns={KILL_COLUMNS} getRows={() => kills} />}
        >
          <SortedTable label="Kills caused" columns={KILL_COLUMNS} rows={kills} {...sorting} />
        </Card>
      )}
    </section>
  );
}
