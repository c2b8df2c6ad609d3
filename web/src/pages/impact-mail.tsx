// The part of the Impact page about mailed advice.
import { Chart, makePeriodAxis } from "../components/chart";
import { Card, JobName, Meter, Snippet, Tile } from "../components/common";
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
  formatDate,
  formatDuration,
  formatNumber,
  formatPercent,
  parseEpochSeconds,
  toSentenceCase,
} from "../format";
import { Link, type Route } from "../router";
import type { AdviceOutcome, Impact } from "./impact-types";

const COHORT_LABELS = { recipients: "Recipients", others: "Everyone else" };
const STATUS_CLASSES = { adopted: "success", reverted: "warning", not_adopted: "", not_run: "" };
const VALUE_FORMATTERS = {
  memory: formatBytes,
  cores: (count: number) => formatCount(count, "core"),
  time: formatDuration,
};

function renderKills({ kills, following_runs: runCount, killed_job_id: id, user }: AdviceOutcome) {
  if (id === null) return <span class="muted">{formatNumber(runCount ? kills : null)}</span>;
  return (
    <Link to={{ page: "job", query: { id, user } }}>
      <span class="danger" title={`The latest is job ${id}`}>
        {formatNumber(kills)}
      </span>
    </Link>
  );
}

const makeAdviceColumns = (route: Route): Column<AdviceOutcome>[] => [
  {
    key: "name",
    title: "Job name",
    isText: true,
    getValue: (row) => row.name,
    renderCell: ({ name }) => (name ? <JobName name={name} /> : "No name"),
  },
  {
    key: "user",
    title: "User",
    isText: true,
    getValue: (row) => row.user,
    renderCell: ({ user }) => (
      <Link to={{ ...route, query: { ...route.query, user } }}>{user}</Link>
    ),
  },
  {
    key: "advice_time",
    title: "Mailed",
    isText: true,
    getValue: (row) => row.advice_time,
    renderCell: (row) => formatDate(parseEpochSeconds(row.advice_time)),
  },
  {
    key: "advice",
    title: "Advice",
    isText: true,
    getValue: (row) => `${row.resource} ${row.previous_value} to ${row.suggested_value}`,
    renderCell: ({ resource, previous_value: previous, suggested_value: suggested }) => (
      <span class="advised-change">
        {resource === "time" && "Limit "}
        {VALUE_FORMATTERS[resource](previous)} → <b>{VALUE_FORMATTERS[resource](suggested)}</b>
      </span>
    ),
  },
  {
    key: "status",
    title: "Status",
    isText: true,
    getValue: (row) => row.status,
    renderCell: ({ status }) => (
      <span class={`badge ${STATUS_CLASSES[status]}`}>{toSentenceCase(status)}</span>
    ),
  },
  {
    key: "following_runs",
    title: "Followed in runs",
    getValue: (row) => row.following_runs,
    renderCell: (row) =>
      row.runs
        ? `${formatNumber(row.following_runs)} of ${formatNumber(row.runs)}`
        : UNKNOWN_PLACEHOLDER,
  },
  makeFieldColumn("freed_gib_hours", "Freed GiB-h", (hours) => <b>{formatCompact(hours)}</b>),
  makeFieldColumn("freed_core_hours", "Freed core-h", formatCompact),
  { key: "kills", title: "Kills", getValue: (row) => row.kills, renderCell: renderKills },
];

function MailTiles({ mail }: Pick<Impact, "mail">) {
  const isTested = mail.tested > 0;
  return (
    <div class="tiles">
      <Tile
        label="Advice adopted"
        value={formatNumber(isTested ? mail.adopted : null)}
        unit={isTested ? `of ${formatNumber(mail.tested)}` : undefined}
      >
        {mail.not_run > 0
          ? `${formatCount(mail.not_run, "change")} not yet tested by a run`
          : "by each job name’s latest run"}
      </Tile>
      <Tile label="Memory freed" value={formatCompact(mail.freed_gib_hours)} unit="GiB-hours">
        {mail.freed_gib_hours === null
          ? "no run since advice to lower it"
          : "against the old requests"}
      </Tile>
      <Tile label="Cores freed" value={formatCompact(mail.freed_core_hours)} unit="core-hours">
        {mail.freed_core_hours === null
          ? "no run since advice to lower them"
          : "against the old counts"}
      </Tile>
      <Tile label="Kills after adoption" value={formatNumber(isTested ? mail.kills : null)}>
        of runs that followed the advice
      </Tile>
    </div>
  );
}

function TrendCard({ impact: { trend, step, mail } }: { impact: Impact }) {
  const periods = trend.map((period) => ({ start: parseEpochSeconds(period.start_time)! }));
  const mailIndex = trend.filter((period) => period.start_time <= mail.first_mail_time!).length - 1;
  const shareAtMail = trend[mailIndex]?.recipients_wasted_share;
  return (
    <Card title="Memory wasted" subtitle={`share of reserved, each ${step}`}>
      <Chart
        {...makePeriodAxis(periods, step)}
        label="Wasted share of recipients and of everyone else"
        height={230}
        formatY={formatPercent}
        markers={shareAtMail == null ? [] : [{ label: "First mail", x: mailIndex, y: shareAtMail }]}
        series={(["others", "recipients"] as const).map((cohort) => ({
          label: COHORT_LABELS[cohort],
          colour: cohort === "recipients" ? "used" : "muted",
          shape: trend.length > 1 ? "line" : "dots",
          values: trend.map((period) => period[`${cohort}_wasted_share`]),
        }))}
      />
    </Card>
  );
}

function CohortCard({ impact: { cohorts, mail } }: { impact: Impact }) {
  return (
    <Card title="Before and after" subtitle="share wasted">
      {cohorts
        .filter((cohort) => cohort.users > 0)
        .map((cohort) => (
          <div class="cohort" role="group" aria-label={COHORT_LABELS[cohort.cohort]}>
            <h3>
              {COHORT_LABELS[cohort.cohort]}{" "}
              <span class="muted">{formatCount(cohort.users, "user")}</span>
            </h3>
            <dl>
              <dt>Before</dt>
              <dd>
                <Meter value={cohort.before_wasted_share} />
              </dd>
              <dt>After</dt>
              <dd>
                <Meter value={cohort.after_wasted_share} />
              </dd>
            </dl>
          </div>
        ))}
      <p class="muted">
        Before is the {mail.baseline_days} days up to the first mail, on{" "}
        {formatDate(parseEpochSeconds(mail.first_mail_time))}. Recipients were chosen for their
        waste, so some of a fall can be chance.
      </p>
    </Card>
  );
}

export function MailImpact({ impact, route }: { impact: Impact; route: Route }) {
  const sorting = useSortOrder(route, "");
  const columns = makeAdviceColumns(route);
  const { advice, mail } = impact;
  if (mail.first_mail_time === null) {
    return (
      <Card title="Mail">
        <div class="impact-hint">
          <p>No mail about these jobs is on record. To see who would get one:</p>
          <Snippet text="jobfit digest" />
        </div>
      </Card>
    );
  }
  return (
    <section class="stack" aria-labelledby="mail-heading">
      <h2 id="mail-heading" class="impact-section">
        Mail <span class="muted">advice that owners followed themselves</span>
      </h2>
      <MailTiles mail={mail} />
      {impact.trend.length > 0 && (
        <div class="columns">
          <TrendCard impact={impact} />
          <CohortCard impact={impact} />
        </div>
      )}
      {advice.length > 0 && (
        <Card
          title="Advice"
          subtitle={
            advice.length < mail.advised
              ? `the first ${formatNumber(advice.length)} of ${formatNumber(mail.advised)}`
              : formatCount(advice.length, "change")
          }
          actions={<CsvButton fileSuffix="advice" columns={columns} getRows={() => advice} />}
        >
          <SortedTable label="Advice" columns={columns} rows={advice} {...sorting} />
        </Card>
      )}
    </section>
  );
}
