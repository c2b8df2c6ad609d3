import type { ComponentChildren } from "preact";
import { useContext, useState } from "preact/hooks";
import { formatNumber } from "../format";
import { useHistoryState } from "../history";
import { navigate, type Route } from "../router";
import { CardSortContext } from "./common";

type CellValue = string | number | null;

export interface Column<Row> {
  /** The name in the URL and the CSV header. A column without `key` is not sortable or exported. */
  key?: string;
  title: string;
  getValue: (row: Row) => CellValue;
  renderCell: (row: Row) => ComponentChildren;
  isText?: boolean;
}

/** Returns a column for the field `key` of each row. */
export function makeFieldColumn<Row, Key extends keyof Row & string>(
  key: Key,
  title: string,
  format: (value: Row[Key]) => ComponentChildren,
): Column<Row> {
  return {
    key,
    title,
    getValue: (row) => row[key] as CellValue,
    renderCell: (row) => format(row[key]),
  };
}

/** A column key, with a "-" prefix if descending. With `route`, it is in the URL. */
export function useSortOrder(route: Route | undefined, defaultOrder: string) {
  const [localOrder, setLocalOrder] = useState(defaultOrder);
  if (!route) return { sortOrder: localOrder, setSortOrder: setLocalOrder };
  const setSortOrder = (sort: string) =>
    navigate({ ...route, query: { ...route.query, sort, offset: undefined, after: undefined } });
  return { sortOrder: route.query.sort ?? defaultOrder, setSortOrder };
}

function sortRows<Row>(rows: Row[], columns: Column<Row>[], sortOrder: string): Row[] {
  const getValue = columns.find((column) => column.key === sortOrder.replace(/^-/, ""))?.getValue;
  if (!getValue) return rows;
  const collator = new Intl.Collator("en", { numeric: true });
  return [...rows].sort((first, second) => {
    const [a, b] = [getValue(first), getValue(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const comparison = typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b);
    return sortOrder.startsWith("-") ? -comparison : comparison;
  });
}

interface TableProps<Row> extends ReturnType<typeof useSortOrder> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
}

/** Renders `rows` without sorting, and omits the columns that are null in every row. */
export function Table<Row>({ label, rows, sortOrder, setSortOrder, ...props }: TableProps<Row>) {
  const columns = props.columns.filter(
    ({ key, getValue }) =>
      key === sortOrder.replace(/^-/, "") || rows.some((row) => getValue(row) !== null),
  );
  const renderHeader = ({ key, title, isText }: Column<Row>) => {
    const direction =
      sortOrder === key ? "ascending" : sortOrder === `-${key}` ? "descending" : undefined;
    const isNextDescending = direction ? direction === "ascending" : !isText;
    return (
      <th scope="col" class={isText ? "text" : ""} aria-sort={direction}>
        {key ? (
          <button onClick={() => setSortOrder(isNextDescending ? `-${key}` : key)}>{title}</button>
        ) : (
          title
        )}
      </th>
    );
  };
  return (
    <div class="table-container" role="region" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>{columns.map(renderHeader)}</tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {columns.map(({ renderCell, isText, title }) => (
                <td class={isText ? "text" : ""} data-label={title}>
                  {renderCell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Sorts `rows` on the client, and renders the first `visibleRowCount`. */
export function SortedTable<Row>(props: TableProps<Row>) {
  const [visibleRowCount, setVisibleRowCount] = useHistoryState(`${props.label} rows`, 15);
  useContext(CardSortContext).current = props.sortOrder;
  const hiddenRowCount = props.rows.length - visibleRowCount;
  return (
    <>
      <Table
        {...props}
        rows={sortRows(props.rows, props.columns, props.sortOrder).slice(0, visibleRowCount)}
      />
      {hiddenRowCount > 0 && (
        <div class="table-footer">
          <span class="muted">{formatNumber(hiddenRowCount)} more</span>
          <button onClick={() => setVisibleRowCount(visibleRowCount * 4)}>Show more</button>
        </div>
      )}
    </>
  );
}

// Prefixes text that starts like a formula with a quote, to prevent CSV injection.
function formatCsvField(value: CellValue): string {
  if (value === null) return "";
  if (typeof value === "number") {
    return String(Number.isInteger(value) ? value : Number(value.toPrecision(10)));
  }
  const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
  return /[",;\s]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function CsvButton<Row>(props: {
  fileSuffix: string;
  label?: string;
  columns: Column<Row>[];
  getRows: () => Row[] | Promise<Row[]>;
}) {
  const [hasFailed, setHasFailed] = useState(false);
  const sortOrderRef = useContext(CardSortContext);
  const downloadCsv = async () => {
    const rows = sortRows(await props.getRows(), props.columns, sortOrderRef.current ?? "");
    const columns = props.columns.filter((column) => column.key);
    const formatCells = (row: Row) => columns.map((column) => formatCsvField(column.getValue(row)));
    const lines = [columns.map((column) => column.key), ...rows.map(formatCells)];
    const text = lines.map((line) => line.join(",") + "\r\n");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(["\uFEFF", ...text], { type: "text/csv" }));
    link.download = `jobfit-${props.fileSuffix}.csv`;
    link.click();
    URL.revokeObjectURL(link.href);
    setHasFailed(false);
  };
  return (
    <button onClick={() => void downloadCsv().catch(() => setHasFailed(true))}>
      {hasFailed ? "Export failed: try again" : (props.label ?? "Export CSV")}
    </button>
  );
}
