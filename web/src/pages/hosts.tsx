import { useFetch } from "../api";
import { GuardActions } from "../components/actions";
import { Chart } from "../components/chart";
import { AsyncContent, Card, Heading, NoJobsMessage } from "../components/common";
import { Breadcrumbs, PeriodPicker, getScopeParameters } from "../components/controls";
import {
  CsvButton,
  SortedTable,
  makeFieldColumn,
  useSortOrder,
  type Column,
} from "../components/table";
import {
  formatCoverage,
  formatPeriodSummary,
  makeRollupColumns,
  makeUsageSeries,
  renderAlertCount,
} from "../components/usage";
import { formatCompact, formatCount, formatNumber } from "../format";
import {
  FILTER_PARAMETERS,
  PERIOD_PARAMETERS,
  encodeQuery,
  pickParameters,
  type Route,
} from "../router";
import type { Rollup, RollupRow } from "../types";

function HostUsage({ rollup, route }: { rollup: Rollup; route: Route }) {
  const sorting = useSortOrder(route, "-wasted_gib_hours");
  const hosts = rollup.rows.filter((row) => row.key);
  if (hosts.length === 0) {
    return (
      <div class="card empty-state">
        <Heading title="These jobs’ records name no host" />
        <p>
          Accounting logs do: load them with <code>jobfit ingest --since 30d</code>.
        </p>
      </div>
    );
  }
  const scope = pickParameters(route.query, [...PERIOD_PARAMETERS, ...FILTER_PARAMETERS]);
  const columns: Column<RollupRow>[] = [
    ...makeRollupColumns(rollup, (host) => ({ page: "jobs", query: { ...scope, host } })),
    makeFieldColumn("overruns", "Over memory", renderAlertCount),
  ];
  if (rollup.total.cpu_overuse_jobs > 0)
    columns.push(makeFieldColumn("cpu_overuse_jobs", "Over cores", renderAlertCount));
  const mostReservedHosts = hosts
    .toSorted((a, b) => (b.reserved_gib_hours ?? 0) - (a.reserved_gib_hours ?? 0))
    .slice(0, 100);
  const periodHours = ((rollup.until ?? 0) - (rollup.since ?? 0)) / 3600 || 1;
  const hostCount = formatCount(hosts.length + rollup.rows_left_out, "host");
  const isUsageKnown = (rollup.total.memory_efficiency ?? rollup.total.core_efficiency) !== null;
  return (
    <>
      <div>
        <Heading title="Hosts">
          {isUsageKnown ? (
            <>
              <em>{formatNumber(rollup.rows_with_overuse)}</em> of {hostCount} ran jobs that took
              more than they reserved
            </>
          ) : (
            `${hostCount} ran jobs whose use is unknown`
          )}
        </Heading>
        <p class="muted period-summary">
          {formatPeriodSummary(rollup)} {formatCoverage(rollup.total)}
        </p>
      </div>
      <Card
        title="Reserved against used"
        subtitle="GiB on average over the period, the most reserved first"
      >
        <Chart
          label="Memory used and wasted on each host"
          height={260}
          discrete
          x={mostReservedHosts.map((_, index) => index)}
          formatX={(index) => mostReservedHosts[index]?.key ?? ""}
          formatY={formatCompact}
          series={makeUsageSeries(mostReservedHosts, periodHours)}
        />
      </Card>
      <Card
        title="By host"
        subtitle={
          rollup.rows_left_out
            ? `without the ${formatNumber(rollup.rows_left_out)} that wasted least`
            : ""
        }
        actions={<CsvButton fileSuffix="hosts" columns={columns} getRows={() => hosts} />}
      >
        <SortedTable label="Hosts" columns={columns} rows={hosts} {...sorting} />
      </Card>
      <GuardActions route={route} />
    </>
  );
}

export function HostsPage({ route }: { route: Route }) {
  const fetchState = useFetch<Rollup>(
    `rollup${encodeQuery({ ...getScopeParameters(route.query), by: "host" })}`,
  );
  return (
    <>
      <div class="toolbar">
        <Breadcrumbs route={route} rootLabel="Hosts" />
        <PeriodPicker route={route} />
      </div>
      <AsyncContent fetchState={fetchState}>
        {(rollup) =>
          rollup.total.is_empty ? <NoJobsMessage /> : <HostUsage rollup={rollup} route={route} />
        }
      </AsyncContent>
    </>
  );
}
