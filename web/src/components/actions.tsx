import { useFetch } from "../api";
import { formatDateTime, formatUtcTime, toSentenceCase } from "../format";
import { Link, encodeQuery, type Route } from "../router";
import type { GuardAction } from "../types";
import { AsyncContent, Card } from "./common";
import { getScopeParameters } from "./controls";
import { CsvButton, SortedTable, makeFieldColumn, useSortOrder, type Column } from "./table";

const makeTextColumn = (key: "host" | "user", title: string): Column<GuardAction> => ({
  ...makeFieldColumn<GuardAction, typeof key>(key, title, (value) => value),
  isText: true,
});

const COLUMNS: Column<GuardAction>[] = [
  {
    ...makeFieldColumn<GuardAction, "last_seen">("last_seen", "Last seen", formatDateTime),
    getValue: ({ last_seen: time }) => (time === null ? null : formatUtcTime(time)),
    isText: true,
  },
  makeTextColumn("host", "Host"),
  {
    key: "job_id",
    title: "Job",
    isText: true,
    getValue: (row) => row.job_id,
    renderCell: ({ job_id: id, start, user, cluster }) => (
      <Link
        to={{ page: "job", query: { id, start: start?.toString(), user, cluster: cluster ?? "" } }}
      >
        {id}
      </Link>
    ),
  },
  makeTextColumn("user", "User"),
  {
    ...makeFieldColumn<GuardAction, "action">("action", "Action", (action) => (
      <span class={`badge ${action.startsWith("would") ? "" : "danger"}`}>
        {toSentenceCase(action)}
      </span>
    )),
    isText: true,
  },
  {
    ...makeFieldColumn<GuardAction, "evidence">("evidence", "Why", (evidence) => (
      <span class="prose">{evidence}</span>
    )),
    isText: true,
  },
];

export function GuardActions({ route }: { route: Route }) {
  const fetchState = useFetch<GuardAction[]>(
    `actions${encodeQuery(getScopeParameters(route.query))}`,
  );
  const sorting = useSortOrder(undefined, "-last_seen");
  const rows = fetchState.data ?? [];
  const actions = rows.length > 0 && (
    <CsvButton fileSuffix="actions" columns={COLUMNS} getRows={() => rows} />
  );
  return (
    <Card title="What the guards did" subtitle="the latest 100 jobs" actions={actions}>
      <AsyncContent fetchState={fetchState}>
        {(actions) =>
          actions.length ? (
            <SortedTable
              label="The guards’ actions"
              columns={COLUMNS}
              rows={actions}
              {...sorting}
            />
          ) : (
            <p class="empty-state">
              Nothing in this period. A node is guarded while <code>jobfit agent</code> runs on it.
            </p>
          )
        }
      </AsyncContent>
    </Card>
  );
}
