// The overview of the site. Each drill-down level is the same page with more filters.
import type { ComponentChildren } from "preact";
import { useFetch } from "../api";
import { MemoryChanges, ResourceChanges } from "../components/changes";
import { AsyncContent, Card, Heading, NoJobsMessage } from "../components/common";
import {
  Breadcrumbs,
  PeriodPicker,
  SegmentedControl,
  getScopeParameters,
} from "../components/controls";
import { CsvButton, SortedTable, useSortOrder } from "../components/table";
import {
  UsageChart,
  UsageTiles,
  formatComparison,
  formatCoverage,
  formatGroupByLabel,
  formatPeriodSummary,
  makeRollupColumns,
} from "../components/usage";
import { formatCompact, formatNumber, formatPercent } from "../format";
import {
  FILTER_PARAMETERS,
  PERIOD_PARAMETERS,
  encodeQuery,
  pickParameters,
  type Query,
  type Route,
} from "../router";
import type { GroupBy, PeriodTotals, RequestChange, Rollup, SiteInfo } from "../types";
import { JobList } from "./jobs";

const GROUP_BY_FIELDS: GroupBy[] = ["unit", "account", "group", "user", "name", "queue", "cluster"];
const ROOT_LABEL_BY_ROLE = { administrator: "All jobs", manager: "Your teams", user: "Your jobs" };

// A filter of these kinds also selects other people's jobs, which only an administrator sees.
const SHARED_FILTERS = ["unit", "cluster", "queue", "account", "group"];

/** Returns the name of what the filters of `query` select for a viewer with `role`. */
function formatSubject(query: Query, role: SiteInfo["role"]) {
  const filter = FILTER_PARAMETERS.findLast((key) => query[key]);
  if (!filter) return undefined;
  const isPartial = role !== "administrator" && SHARED_FILTERS.includes(filter);
  return isPartial ? `${ROOT_LABEL_BY_ROLE[role]} in ${query[filter]}` : query[filter];
}

function HeadlineText({ total }: { total: PeriodTotals }) {
  if (total.memory_efficiency !== null) {
    return (
      <>
        <em>{formatPercent(1 - total.memory_efficiency)}</em> of{" "}
        {total.is_fully_judged ? "reserved memory" : "the memory that can be judged"} went unused
      </>
    );
  }
  if (total.reserved_gib_hours !== null)
    return <>{formatCompact(total.reserved_gib_hours)} GiB-hours reserved, waste unknown</>;
  if (total.used_gib_hours !== null)
    return <>{formatCompact(total.used_gib_hours)} GiB-hours of memory used</>;
  return <>The records give neither requests nor peaks</>;
}

function UsageSummary(props: {
  rollup: Rollup;
  subject?: string;
  comparison?: string;
  children: ComponentChildren;
}) {
  const { rollup, subject } = props;
  return (
    <>
      <div>
        <Heading title={subject ?? "Overview"}>
          {subject && `${subject}: `}
          <HeadlineText total={rollup.total} />
        </Heading>
        <p class="muted period-summary">
          {formatPeriodSummary(rollup)} {formatCoverage(rollup.total)} {props.comparison}
        </p>
      </div>
      <UsageTiles rollup={rollup} />
      {rollup.total.reserved_gib_hours ? (
        <div class="columns usage-columns">
          <UsageChart rollup={rollup} />
          <Card
            title="Who should change what"
            subtitle="what it would have freed, in 90 days at most"
          >
            {props.children}
          </Card>
        </div>
      ) : (
        <UsageChart rollup={rollup} />
      )}
    </>
  );
}

function Breakdown(props: { rollup: Rollup; route?: Route; groupByControl?: ComponentChildren }) {
  const { rollup, route } = props;
  const { by, rows, rows_left_out: omittedRowCount } = rollup;
  const getRowRoute = (key: string) => {
    const scope = pickParameters(route?.query ?? {}, [...PERIOD_PARAMETERS, ...FILTER_PARAMETERS]);
    const value = key || (by === "unit" && rollup.others_unit);
    return value ? { page: "", query: { ...scope, [by]: value } } : null;
  };
  const columns = makeRollupColumns(rollup, route && getRowRoute);
  const { wasted_gib_hours: waste, reserved_gib_hours: reserved } = rollup.total;
  const metric = waste !== null ? "wasted" : reserved !== null ? "reserved" : "used";
  // A saved report starts in the order of the terminal.
  const sorting = useSortOrder(route, route ? `-${metric}_gib_hours` : "");
  const title = `By ${formatGroupByLabel(by).toLowerCase()}`;
  return (
    <Card
      title={title}
      subtitle={
        omittedRowCount
          ? `without the ${formatNumber(omittedRowCount)} that wasted least`
          : undefined
      }
      actions={[
        props.groupByControl,
        <CsvButton fileSuffix={by} columns={columns} getRows={() => rows} />,
      ]}
    >
      <SortedTable label={title} columns={columns} rows={rows} {...sorting} />
    </Card>
  );
}

export function OverviewPage({ route, site }: { route: Route; site: SiteInfo }) {
  const { query } = route;
  const scope = getScopeParameters(query);
  const rollup = useFetch<Rollup>(`rollup${encodeQuery({ ...scope, by: query.by })}`);
  const changes = useFetch<RequestChange[]>(`changes${encodeQuery(scope)}`);
  const groupByFields = GROUP_BY_FIELDS.filter((field) =>
    field === "unit" ? site.has_organisation : !query[field],
  );
  const options = Object.fromEntries(
    groupByFields.map((field) => [field, formatGroupByLabel(field)]),
  );
  const renderGroupByControl = (selected: GroupBy) => (
    <SegmentedControl route={route} label="Rows" name="by" options={options} selected={selected} />
  );
  return (
    <>
      <div class="toolbar">
        <Breadcrumbs route={route} rootLabel={ROOT_LABEL_BY_ROLE[site.role]} />
        <PeriodPicker route={route} />
      </div>
      <AsyncContent fetchState={rollup}>
        {(data) =>
          data.total.is_empty ? (
            <NoJobsMessage />
          ) : (
            <>
              <UsageSummary
                rollup={data}
                subject={formatSubject(query, site.role)}
                comparison={formatComparison(data)}
              >
                <AsyncContent fetchState={changes}>
                  {(list) => <MemoryChanges changes={list} query={query} />}
                </AsyncContent>
              </UsageSummary>
              {query.name ? (
                <JobList route={route} />
              ) : (
                <Breakdown
                  rollup={data}
                  route={route}
                  groupByControl={renderGroupByControl(data.by)}
                />
              )}
              <ResourceChanges
                changes={changes.isStale ? [] : (changes.data ?? [])}
                query={query}
              />
            </>
          )
        }
      </AsyncContent>
    </>
  );
}

export function SavedReport(props: { rollup: Rollup; changes: RequestChange[]; filters: string }) {
  if (props.rollup.total.is_empty) return <NoJobsMessage />;
  return (
    <>
      <UsageSummary
        rollup={props.rollup}
        subject={props.filters || undefined}
        comparison={props.rollup.before_period ? formatComparison(props.rollup) : undefined}
      >
        <MemoryChanges changes={props.changes} query={{}} />
      </UsageSummary>
      {props.rollup.rows.length > 0 && <Breakdown rollup={props.rollup} />}
      <ResourceChanges changes={props.changes} query={{}} />
    </>
  );
}
