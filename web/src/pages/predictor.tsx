import { useFetch } from "../api";
import { Chart, makePeriodAxis } from "../components/chart";
import { AsyncContent, Card, Heading, Snippet, Tile } from "../components/common";
import { SegmentedControl } from "../components/controls";
import {
  CsvButton,
  SortedTable,
  makeFieldColumn,
  useSortOrder,
  type Column,
} from "../components/table";
import {
  formatCompact,
  formatCount,
  formatDate,
  formatNumber,
  formatPercent,
  formatPrecisePercent,
} from "../format";
import { Link, encodeQuery, pickParameters, type Route } from "../router";
import type { Backtest, BacktestResponse, TakeOver } from "./predictor-types";
import { MODE_TITLES, TakeOverSection } from "./take-over";

type UserRow = Backtest["rows"][number];

const POLICIES = { safe: "Safe: rarely killed", lean: "Lean: least waste" };

const MODE_OPTIONS = { 0: MODE_TITLES.request_is_limit, 1: MODE_TITLES.kept_limit };

const formatSigned = (value: number | null) =>
  (value && value > 0 ? "+" : "") + formatNumber(value);

const COLUMNS: Column<UserRow>[] = [
  {
    key: "user",
    title: "User",
    isText: true,
    getValue: (row) => row.user,
    renderCell: ({ user }) =>
      user ? <Link to={{ page: "", query: { user } }}>{user}</Link> : "Not recorded",
  },
  makeFieldColumn("jobs", "Jobs", formatNumber),
  makeFieldColumn("requested_wasted_gib_hours", "Wasted as requested", formatCompact),
  makeFieldColumn("suggested_wasted_gib_hours", "Wasted as suggested", formatCompact),
  makeFieldColumn("saved_gib_hours", "Saved GiB-h", (saved) =>
    saved < 0 ? (
      <b class="danger">{formatCompact(-saved)} more wasted</b>
    ) : (
      <b>{formatCompact(saved)}</b>
    ),
  ),
  makeFieldColumn("requested_kills", "Kills as requested", formatNumber),
  makeFieldColumn("added_kills", "Kills added", formatSigned),
];

function Headline({ replay }: { replay: Backtest }) {
  const { jobs, saved_gib_hours, requested_wasted_gib_hours, added_kills } = replay.total;
  return (
    <div>
      <Heading title="Predictor">
        Suggested requests would have wasted{" "}
        <em>
          {formatPercent(Math.abs(saved_gib_hours) / (requested_wasted_gib_hours || 1))}{" "}
          {saved_gib_hours < 0 ? "more" : "less"}
        </em>
        {added_kills !== null &&
          `, with ${formatCount(Math.abs(added_kills), added_kills < 0 ? "fewer kill" : "more kill")}`}
      </Heading>
      <p class="muted">
        A replay of {jobs < replay.finished_jobs && `${formatNumber(jobs)} of `}the{" "}
        {formatCount(replay.finished_jobs, "finished job")} submitted from{" "}
        {formatDate(replay.since)} to {formatDate(replay.until && replay.until - 1)}. Each is sized
        from those that had ended before it was submitted. A limit below the peak counts as a kill
        at the very end, and then a retry.
      </p>
    </div>
  );
}

function TotalTiles({ total }: Pick<Backtest, "total">) {
  const { saved_gib_hours, added_kills, suggested_kills } = total;
  return (
    <div class="tiles">
      <Tile
        label={saved_gib_hours < 0 ? "Waste added" : "Saved"}
        value={formatCompact(Math.abs(saved_gib_hours))}
        unit="GiB-hours"
      >
        against {formatCompact(total.requested_wasted_gib_hours)} wasted as requested
      </Tile>
      <Tile
        label={added_kills && added_kills < 0 ? "Kills avoided" : "Kills added"}
        value={formatNumber(added_kills && Math.abs(added_kills))}
      >
        {suggested_kills === null
          ? "unknown without a simulation on the site’s nodes"
          : `${formatPrecisePercent(suggested_kills / total.jobs)} of jobs killed, against ` +
            formatPrecisePercent(total.requested_kills / total.jobs)}
      </Tile>
      <Tile
        label="Work lost to kills"
        value={formatCompact(total.suggested_lost_hours)}
        unit="hours"
      >
        against {formatCompact(total.requested_lost_hours)} as requested
      </Tile>
      <div class="card tile suggest-tile">
        <div class="muted">Try it on your next job</div>
        <Snippet text="jobfit suggest job.sh" />
      </div>
    </div>
  );
}

function BacktestResults(props: { replay: Backtest; takeOver: TakeOver | null; route: Route }) {
  const { replay, takeOver, route } = props;
  const { total, series, rows, step } = replay;
  const sorting = useSortOrder(route, "-saved_gib_hours");
  const makeSeries = (metric: "wasted_gib_hours" | "kills") =>
    (["requested", "suggested"] as const).map((variant) => ({
      label: `As ${variant}`,
      colour: variant === "requested" ? ("waste" as const) : ("used" as const),
      shape: series.length > 1 ? ("line" as const) : ("dots" as const),
      values: series.map((period) => period[`${variant}_${metric}`]),
    }));
  const chartProps = { ...makePeriodAxis(series, step), height: 220, formatY: formatCompact };
  return (
    <>
      <Headline replay={replay} />
      <TotalTiles total={total} />
      {takeOver && <TakeOverSection takeOver={takeOver} />}
      <div class="columns equal-width">
        <Card title="Memory wasted" subtitle={`GiB-hours each ${step}`}>
          <Chart {...chartProps} label="Waste over time" series={makeSeries("wasted_gib_hours")} />
        </Card>
        <Card title="Jobs killed" subtitle={`each ${step}`}>
          <Chart
            {...chartProps}
            label="Kills over time"
            yUnit="count"
            series={makeSeries("kills")}
          />
        </Card>
      </div>
      <Card
        title="By user"
        actions={<CsvButton fileSuffix="predictor" columns={COLUMNS} getRows={() => rows} />}
      >
        <SortedTable label="Users" columns={COLUMNS} rows={rows} {...sorting} />
      </Card>
    </>
  );
}

function EmptyBacktest({ replay, takeOver }: { replay: Backtest; takeOver: TakeOver | null }) {
  return (
    <>
      <div class="card empty-state">
        <Heading
          title={
            replay.finished_jobs
              ? "Too few recent jobs have both a request and a peak"
              : "No recent job has finished"
          }
        />
        <p>The predictor is compared with what owners asked for, and what their jobs used.</p>
        <p>Measure a job’s peak:</p>
        <Snippet text="jobfit run -- python3 train.py" />
      </div>
      {takeOver && <TakeOverSection takeOver={takeOver} />}
    </>
  );
}

export function PredictorPage({ route }: { route: Route }) {
  const parameters = pickParameters(route.query, ["policy", "keep_limit"]);
  const fetchState = useFetch<BacktestResponse>(`predictor${encodeQuery(parameters)}`, (data) =>
    data?.current ? null : 2,
  );
  const { data } = fetchState;
  return (
    <>
      <div class="toolbar">
        <span class="breadcrumbs">Predictor</span>
        <div class="predictor-controls">
          <SegmentedControl
            route={route}
            label="Mode"
            name="keep_limit"
            options={MODE_OPTIONS}
            selected={parameters.keep_limit ?? (data && (data.mode === "kept_limit" ? "1" : "0"))}
          />
          <SegmentedControl
            route={route}
            label="Policy"
            name="policy"
            options={POLICIES}
            selected={parameters.policy ?? data?.policy}
          />
        </div>
      </div>
      <AsyncContent fetchState={fetchState}>
        {({ replay, take_over, current }) => {
          if (!replay) return <p class="empty-state">Replaying history…</p>;
          return (
            <>
              {replay.total.jobs && replay.has_enough_peaks ? (
                <BacktestResults replay={replay} takeOver={take_over} route={route} />
              ) : (
                <EmptyBacktest replay={replay} takeOver={take_over} />
              )}
              {!current && (
                <p class="muted">The store has changed since this replay. A new one will follow.</p>
              )}
            </>
          );
        }}
      </AsyncContent>
    </>
  );
}
