// The Overview and Hosts pages for February 2026. tests/system/test_overview_browser.py runs it.
import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import type { RequestChange } from "../src/types";
import { clickTableLink, expect, getColumnCells, getFixtures, getHeading, test } from "./harness";

const METRICS = [
  "jobs",
  "reserved_gib_hours",
  "used_gib_hours",
  "wasted_gib_hours",
  "memory_kills",
] as const;
type Totals = Record<
  (typeof METRICS)[number] | "unknown_peak_gib_hours" | "unknown_peak_jobs",
  number
>;
type RowKey = "user" | "host";

const fixtures = getFixtures<{
  url: string;
  secret: string;
  total: Totals;
  previousTotal: Totals;
  firstDay: Totals;
  sums: Record<RowKey, Record<string, Totals>>;
  reports: Record<RowKey, (Totals & Record<RowKey, string>)[]>;
  changes: RequestChange[];
}>();

const FEBRUARY = "since=2026-02-01&until=2026-03-01";
const FEBRUARY_HOURS = 28 * 24;

const formatCompact = (value: number) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const formatPercent = (fraction: number) => `${Math.round(fraction * 100)}%`;
const getTile = (page: Page, label: string) => page.locator(".tile", { hasText: label }).first();

async function openPage(page: Page, route: string, viewer = "root") {
  await page.setExtraHTTPHeaders({
    "X-Jobfit-Proxy-Secret": fixtures.secret,
    "X-Remote-User": viewer,
  });
  await page.goto(`${fixtures.url}#/${route}`);
}

/** Compares the visible table with `report`, and its CSV export with the independent sums. */
async function expectRowsToMatch(page: Page, key: RowKey) {
  const visibleRows = fixtures.reports[key].slice(0, 15);
  await expect(getColumnCells(page, 1)).toHaveText(visibleRows.map((row) => row[key]));
  await expect(getColumnCells(page, 5)).toHaveText(
    visibleRows.map((row) => formatCompact(row.wasted_gib_hours)),
  );
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Export CSV" }).click();
  const text = readFileSync(await (await download).path(), "utf8");
  const [header = [], ...rows] = text
    .trim()
    .split("\r\n")
    .map((line) => line.split(","));
  expect(rows.map(([name]) => name).sort()).toEqual(Object.keys(fixtures.sums[key]).sort());
  for (const row of rows) {
    for (const metric of METRICS) {
      const expected = fixtures.sums[key][row[0]!]![metric];
      expect(Number(row[header.indexOf(metric)]), `${row[0]} ${metric}`).toBeCloseTo(expected, 3);
    }
  }
}

test("the overview has the figures of report and of independent sums", async ({ page }) => {
  const { total, previousTotal, firstDay } = fixtures;
  const judged = total.reserved_gib_hours - total.unknown_peak_gib_hours;
  await openPage(page, `?${FEBRUARY}&by=user`);
  await expect(getHeading(page)).toHaveText(
    `${formatPercent(total.wasted_gib_hours / judged)} of the memory that can be judged went unused`,
  );
  await expect(page.locator(".period-summary")).toHaveText(
    `${total.jobs} jobs, 1 Feb 2026 to 28 Feb 2026. The waste rests on ` +
      `${total.jobs - total.unknown_peak_jobs} jobs with both a request and a known peak, and on ` +
      `${formatPercent(judged / total.reserved_gib_hours)} of the reserved GiB-hours. ` +
      "Compared with 1 Jan 2026 to 31 Jan 2026.",
  );
  const wastedTile = getTile(page, "Wasted");
  await expect(wastedTile).toContainText(`${formatCompact(total.wasted_gib_hours)} GiB-hours`);
  await expect(wastedTile).toContainText(`from ${formatCompact(previousTotal.wasted_gib_hours)}`);
  await expect(getTile(page, "GPUs")).toHaveCount(0);

  await page.getByRole("figure").first().press("ArrowRight");
  const legend = page.locator("figcaption").first();
  await expect(legend).toContainText(`wasted ${formatCompact(firstDay.wasted_gib_hours)}`);
  await expect(legend).toContainText("1 Feb");
  await expectRowsToMatch(page, "user");

  const changes = fixtures.changes.filter((change) => change.suggested_bytes !== null);
  const firstChanges = changes.filter(({ user }, index) => user !== changes[index - 1]?.user);
  await expect(page.locator(".user-changes .user")).toHaveText(
    firstChanges.map(({ user }) => user),
  );
  await expect(page.locator(".user-changes .freed b")).toHaveText(
    firstChanges.map((change) => formatCompact(change.user_freed_gib_hours!)),
  );
  await expect(page.locator(".user-changes code").first()).toContainText(changes[0]!.directive!);

  await openPage(page, "?since=2026-01-01&until=2026-02-01");
  await expect(page.locator(".period-summary")).toContainText(
    "No comparison with 1 Dec 2025 to 31 Dec 2025: the records begin on",
  );
});

test("the hosts page has the figures of report and of independent sums", async ({ page }) => {
  await openPage(page, `hosts?${FEBRUARY}`);
  await expectRowsToMatch(page, "host");
  const [[host, totals]] = Object.entries(fixtures.sums.host).sort(
    ([, a], [, b]) => b.reserved_gib_hours - a.reserved_gib_hours,
  ) as [[string, Totals]];
  await page.getByRole("figure").first().press("ArrowRight");
  const legend = page.locator("figcaption").first();
  await expect(legend).toContainText(host);
  await expect(legend).toContainText(
    `Used ${formatCompact(totals.used_gib_hours / FEBRUARY_HOURS)}`,
  );
});

test("every row leads to its jobs, and the filters are kept", async ({ page }) => {
  await openPage(page, `?${FEBRUARY}`);
  await clickTableLink(page, "Others");
  await expect(page.locator(".user-changes .user")).toHaveText(["eve"]);
  await page.goBack();
  await clickTableLink(page, "Science");
  await expect(getHeading(page)).toContainText("Science:");
  await clickTableLink(page, "Others");
  await expect(page.locator(".user-changes .user")).toHaveText(["dee"]);
  await expect(page.getByRole("heading", { name: "By job name" })).toBeVisible();
  await page.getByRole("link", { name: "Hosts" }).click();
  await expect(getHeading(page)).toContainText("hosts");
  await expect(page.locator(".period-summary")).toContainText(
    `${fixtures.sums.user.dee!.jobs} jobs,`,
  );
  await expect(getColumnCells(page, 1).first().getByRole("link")).toHaveAttribute(
    "href",
    /unit=Science/,
  );
});

test("a user's own jobs are not labelled as the whole unit", async ({ page }) => {
  await openPage(page, `?${FEBRUARY}&unit=Science`, "ann");
  await expect(getHeading(page)).toContainText("Your jobs in Science:");
  await expect(page.getByRole("heading", { name: "By job name" })).toBeVisible();
});

test("a saved report has the rows of the terminal", async ({ page }) => {
  await page.goto(`file://${fixtures.directory}/report.html`);
  const users = fixtures.reports.user.slice(0, 2).map(({ user }) => user);
  await expect(getColumnCells(page, 1)).toHaveText(users);
});
