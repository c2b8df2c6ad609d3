// The components that render a rollup.
import "./usage.css";
import {
  formatCompact,
  formatCount,
  formatDate,
  formatNumber,
  formatPercent,
  toSentenceCase,
} from "../format";
import { Link, type Route } from "../router";
import type { GroupBy, PeriodTotals, Rollup, RollupRow, UsageTotals } from "../types";
import { Chart, makePeriodAxis } from "./chart";
import { Card, JobName, Meter, Sparkline, Tile } from "./common";
import type { Series } from "./plot";
import { makeFieldColumn, type Column } from "./table";

export const formatGroupByLabel = (groupBy: GroupBy) =>
  groupBy === "name" ? "Job name" : toSentenceCase(groupBy);

const formatDateRange = (since: number, until: number) =>
  [...new Set([formatDate(since), formatDate(until - 1)])].join(" to ");

export function formatPeriodSummary({ since, until, total }: Rollup) {
  const dates = since !== null && until !== null && formatDateRange(since, until);
  const jobs = total.jobs > 0 ? formatCount(total.jobs, "job") : "Jobs that ended later";
  return `${[jobs, dates].filter(Boolean).join(", ")}.`;
}

/** Like formatPercent, but a part of the whole is never rounded to all or to nothing. */
function formatPartialPercent(fraction: number) {
  if (fraction >= 1) return "all";
  return fraction < 0.01 ? "under 1%" : formatPercent(Math.min(fraction, 0.99));
}

/** Returns a sentence that says how much of `total` the waste rests on. */
export function formatCoverage(total: PeriodTotals) {
  if (total.memory_efficiency === null) return "No job has both a request and a known peak.";
  if (total.is_fully_judged) return "Every job has a known peak.";
  return (
    `The waste rests on ${formatCount(total.judged_jobs, "job")} with both a request and a known ` +
    `peak, and on ${formatPartialPercent(total.judged_fraction ?? 0)} of the reserved GiB-hours.`
  );
}

/** Returns a sentence with the dates of the earlier period, or the reason why there is none. */
export function formatComparison(rollup: Rollup) {
  const { before, before_period: period, records_since: recordsSince } = rollup;
  if (!period) return "The period has no start date, so there is no earlier one to compare with.";
  const dates = formatDateRange(period.since, period.until);
  const recordsStart = `the records begin on ${formatDate(recordsSince)}`;
  if (!before) return `No comparison with ${dates}: ${recordsStart}.`;
  if (before.is_empty) return `No job ran in the earlier period, ${dates}.`;
  return `Compared with ${dates}${rollup.is_before_recorded ? "" : `, but ${recordsStart}`}.`;
}

/** The change from `before` to `current`, for a metric where lower is better. */
function Trend({ current, before }: { current: number | null; before?: number | null }) {
  if (current === null || before == null) return null;
  const change = current / before - 1;
  if (current === before || Math.abs(change) < 0.005)
    return <div class="trend">Unchanged from {formatCompact(before)}</div>;
  const size = change >= 9 ? `${formatNumber(change + 1)}×` : formatPercent(Math.abs(change));
  return (
    <div class="trend">
      <b class={change < 0 ? "success" : "danger"}>
        {change < 0 ? "▼" : "▲"} {before > 0 && size}
      </b>{" "}
      from {formatCompact(before)}
    </div>
  );
}

function MemoryTiles({ total, before, wasted_cost: cost }: Rollup) {
  const efficiency = total.memory_efficiency;
  return (
    <>
      <Tile label="Reserved" value={formatCompact(total.reserved_gib_hours)} unit="GiB-hours">
        {total.used_gib_hours === null
          ? "use unknown"
          : `${formatCompact(total.used_gib_hours)} used`}
        {total.overruns > 0 && ` · ${formatCount(total.overruns, "job")} over request`}
        {total.unknown_peak_gib_hours > 0 &&
          ` · ${formatCompact(total.unknown_peak_gib_hours)} with no known peak`}
      </Tile>
      <Tile label="Wasted" value={formatCompact(total.wasted_gib_hours)} unit="GiB-hours">
        {efficiency === null
          ? "needs a request and a peak"
          : `${formatPercent(1 - efficiency)} of ${total.is_fully_judged ? "reserved" : "judged"}`}
        {cost !== null && `, costing ${formatNumber(cost)}`}
        <Trend current={total.wasted_gib_hours} before={before?.wasted_gib_hours} />
      </Tile>
      <Tile label="Memory kills" value={formatNumber(total.memory_kills)}>
        {formatCompact(total.lost_hours)} hours of work lost
        <Trend current={total.memory_kills} before={before?.memory_kills} />
      </Tile>
    </>
  );
}

/** Each tile is omitted if the records say nothing about its resource. */
function ResourceTiles({ total, before }: Rollup) {
  const formatBasis = (fraction: number | null) =>
    fraction !== null && fraction < 1 && `, known for ${formatPartialPercent(fraction)} of them`;
  return (
    <>
      {total.core_efficiency !== null && (
        <Tile label="Cores in use" value={formatPercent(total.core_efficiency)}>
          of {formatCompact(total.core_hours)} core-hours{formatBasis(total.timed_core_fraction)}
        </Tile>
      )}
      {total.timeouts > 0 && (
        <Tile label="Timeouts" value={formatNumber(total.timeouts)}>
          {total.timeout_core_hours > 0 &&
            `after ${formatCompact(total.timeout_core_hours)} core-hours`}
          <Trend current={total.timeouts} before={before?.timeouts} />
        </Tile>
      )}
      {total.gpu_hours > 0 && (
        <Tile label="GPUs in use" value={formatPercent(total.gpu_efficiency)}>
          of {formatCompact(total.gpu_hours)} GPU-hours
          {total.gpu_efficiency === null
            ? ", whose use is unknown"
            : formatBasis(total.timed_gpu_fraction)}
        </Tile>
      )}
    </>
  );
}

export function UsageTiles({ rollup }: { rollup: Rollup }) {
  return (
    <div class="tiles usage-tiles">
      <MemoryTiles {...rollup} />
      <ResourceTiles {...rollup} />
    </div>
  );
}

/** Splits reserved memory into used, wasted and unknown-peak series. */
export function makeUsageSeries(totals: UsageTotals[], divisor = 1): Series[] {
  const makeBarSeries = (
    label: string,
    colour: Series["colour"],
    key: keyof UsageTotals,
  ): Series => {
    return {
      label,
      colour,
      shape: "bars",
      values: totals.map(({ [key]: hours }) => hours && hours / divisor),
    };
  };
  return [
    makeBarSeries("Used", "used", "used_gib_hours"),
    makeBarSeries("Reserved and wasted", "waste", "wasted_gib_hours"),
    makeBarSeries("Reserved, peak unknown", "idle", "unknown_peak_gib_hours"),
  ];
}

export function UsageChart({ rollup }: { rollup: Rollup }) {
  const axes = { ...makePeriodAxis(rollup.series, rollup.step), formatY: formatCompact };
  const values = rollup.series.map((period) => period.memory_kills);
  const hasKills = values.some(Boolean);
  return (
    <Card title="Reserved against used" subtitle={`GiB-hours in each ${rollup.step}`}>
      <Chart
        {...axes}
        label="Memory used and wasted over time"
        height={hasKills ? 190 : 300}
        series={makeUsageSeries(rollup.series)}
      />
      {hasKills && (
        <Chart
          {...axes}
          label="Kills over time"
          height={88}
          yUnit="count"
          series={[{ label: "Memory kills", colour: "kill", shape: "bars", values }]}
        />
      )}
    </Card>
  );
}

function formatRowName(by: GroupBy, key: string, isSaved: boolean) {
  if (by !== "unit") return key ? <JobName name={key} /> : "Not recorded";
  return (isSaved ? key : key.split("/").at(-1)) || "Others";
}

export function renderAlertCount(count: number) {
  return <span class={count ? "danger" : "muted"}>{formatNumber(count)}</span>;
}

/** `getRoute` returns null for a row without a link. It is absent in a saved report. */
export function makeRollupColumns(
  { by, total, rows }: Rollup,
  getRoute?: (key: string) => Route | null,
): Column<RollupRow>[] {
  const columns: (Column<RollupRow> | false)[] = [
    {
      key: by,
      title: formatGroupByLabel(by),
      isText: true,
      getValue: (row) => row.key,
      renderCell: ({ key }) => (
        <Link to={getRoute?.(key) ?? null}>{formatRowName(by, key, !getRoute)}</Link>
      ),
    },
    rows.some((row) => "start" in row) && makeFieldColumn("start", "From", formatDate),
    makeFieldColumn("jobs", "Jobs", formatNumber),
    makeFieldColumn("reserved_gib_hours", "Reserved GiB-h", formatCompact),
    makeFieldColumn("used_gib_hours", "Used GiB-h", formatCompact),
    makeFieldColumn("wasted_gib_hours", "Wasted GiB-h", (hours) => <b>{formatCompact(hours)}</b>),
    rows.some((row) => "previous_wasted_gib_hours" in row) &&
      makeFieldColumn("previous_wasted_gib_hours", "Wasted before", formatCompact),
    {
      title: "Waste over time",
      getValue: (row) => (row.trend.length > 1 ? row.wasted_gib_hours : null),
      renderCell: (row) => <Sparkline values={row.trend} />,
    },
    makeFieldColumn("memory_efficiency", "Allocation used", (value) => <Meter value={value} />),
    makeFieldColumn("core_efficiency", "Cores used", formatPercent),
    total.gpu_efficiency !== null && makeFieldColumn("gpu_efficiency", "GPUs used", formatPercent),
    makeFieldColumn("memory_kills", "Kills", renderAlertCount),
    total.timeouts > 0 && makeFieldColumn("timeouts", "Timeouts", renderAlertCount),
  ];
  return columns.filter((column) => column !== false);
}
