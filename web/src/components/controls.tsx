import { toSentenceCase } from "../format";
import {
  FILTER_PARAMETERS,
  PERIOD_PARAMETERS,
  formatHref,
  pickParameters,
  type Query,
  type Route,
} from "../router";
import { DateRangePicker } from "./dates";

export const DEFAULT_DAYS = "30";
const PERIOD_OPTIONS = { 7: "7 days", 30: "30 days", 90: "90 days", 365: "Year", all: "All" };

const getSelectedDays = (query: Query) =>
  query.since || query.until ? undefined : (query.days ?? DEFAULT_DAYS);

/** Returns the period and filters of `query` as API parameters. */
export const getScopeParameters = (query: Query): Query => ({
  ...pickParameters(query, [...PERIOD_PARAMETERS, ...FILTER_PARAMETERS]),
  days: getSelectedDays(query),
});

const updateRouteQuery = (route: Route, query: Query): Route => ({
  page: route.page,
  query: { ...route.query, offset: undefined, after: undefined, ...query },
});

/** One link for each of `options`, which sets the query parameter `name`. */
export function SegmentedControl(props: {
  route: Route;
  label: string;
  name: string;
  options: Record<string, string>;
  selected?: string;
  extraParameters?: Query;
}) {
  return (
    <div class="segmented-control" role="group" aria-label={props.label}>
      {Object.entries(props.options).map(([value, title]) => (
        <a
          href={formatHref(
            updateRouteQuery(props.route, { ...props.extraParameters, [props.name]: value }),
          )}
          aria-current={value === props.selected || undefined}
        >
          {title}
        </a>
      ))}
    </div>
  );
}

export function PeriodPicker({ route }: { route: Route }) {
  return (
    <div class="period-picker">
      <SegmentedControl
        route={route}
        label="Period"
        name="days"
        options={PERIOD_OPTIONS}
        selected={getSelectedDays(route.query)}
        extraParameters={{ since: undefined, until: undefined }}
      />
      <DateRangePicker
        query={route.query}
        getRoute={(range) => updateRouteQuery(route, { days: undefined, ...range })}
      />
    </div>
  );
}

/** Links from the root to the current filters. `leafLabel` names a page below the last filter. */
export function Breadcrumbs({
  route,
  rootLabel,
  leafLabel,
}: {
  route: Route;
  rootLabel: string;
  leafLabel?: string;
}) {
  let query = pickParameters(route.query, PERIOD_PARAMETERS);
  const breadcrumbs = [{ title: rootLabel, parameter: "", query }];
  for (const parameter of FILTER_PARAMETERS) {
    const value = route.query[parameter];
    const segments = parameter === "unit" ? value?.split("/") : [value];
    segments?.forEach((title, i) => {
      if (!title) return;
      query = { ...query, [parameter]: segments.slice(0, i + 1).join("/") };
      breadcrumbs.push({ title, parameter, query });
    });
  }
  return (
    <nav class="breadcrumbs" aria-label="Filters">
      {breadcrumbs.map((breadcrumb, i) =>
        i === breadcrumbs.length - 1 && !leafLabel ? (
          <span title={toSentenceCase(breadcrumb.parameter)}>{breadcrumb.title}</span>
        ) : (
          <a href={formatHref({ page: route.page, query: breadcrumb.query })}>{breadcrumb.title}</a>
        ),
      )}
      {leafLabel && <span>{leafLabel}</span>}
    </nav>
  );
}
