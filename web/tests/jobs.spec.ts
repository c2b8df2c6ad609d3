import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import type { Failure, Job, JobDetails } from "../src/types";
import { expect, expectAccessible, getColumnCells, getFixtures, getHeading, test } from "./harness";

interface Attempt {
  job_id: number;
  cluster: string;
  user: string;
  state: string;
  start: number;
  end: number;
  cores: number;
  request: number;
  peak: number | null;
  cpu_seconds: number | null;
  endText: string;
  isInFebruary: boolean;
}

const fixtures = getFixtures<{
  url: string;
  secret: string;
  timeZone: string;
  attempts: Attempt[];
  reportedFebruaryCount: number;
  kill: { id: number; user: string; start: number };
  explanation: Pick<JobDetails, "summary" | "changes">;
  failures: Failure[];
}>();
const { attempts } = fixtures;
const FAILED_STATES = ["FAILED", "OUT_OF_MEMORY", "TIMEOUT"];
const BADGE_BY_STATE: Record<string, string> = {
  COMPLETED: "Completed",
  FAILED: "Failed",
  OUT_OF_MEMORY: "Out of memory",
  REQUEUED: "Cancelled",
  RUNNING: "Running",
  TIMEOUT: "Timed out",
};

async function openAs(page: Page, viewer: string, fragment: string) {
  await page.setExtraHTTPHeaders({
    "X-Jobfit-Proxy-Secret": fixtures.secret,
    "X-Remote-User": viewer,
  });
  await page.goto(fixtures.url + fragment);
}

const getCells = (page: Page, title: string) => page.locator(`td[data-label="${title}"]`);
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

async function downloadCsv(page: Page) {
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Export CSV" }).first().click();
  const text = readFileSync(await (await download).path(), "utf8");
  const [keys = [], ...rows] = text
    .trim()
    .split("\r\n")
    .map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(keys.map((key, index) => [key, row[index]])));
}

test("the list and its CSV have the history's values in the server's zone", async ({ page }) => {
  await openAs(page, "root", "#/jobs?days=all");
  await expect(page.locator(".table-footer")).toContainText(`1 to 25 of ${attempts.length}`);
  await expect(page.getByRole("contentinfo")).toContainText(fixtures.timeZone);
  const latest = attempts.toSorted((a, b) => b.end - a.end || b.job_id - a.job_id).slice(0, 25);
  await expect(getCells(page, "Result")).toHaveText(latest.map((a) => BADGE_BY_STATE[a.state]!));
  await expect(getCells(page, "Ended")).toHaveText(
    latest.map((a) => (a.state === "RUNNING" ? "–" : a.endText)),
  );
  const peakTexts = await getCells(page, "Peak").allTextContents();
  expect(peakTexts.map((text) => text === "–")).toEqual(latest.map((a) => a.peak === null));

  const rows = await downloadCsv(page);
  const sumColumn = (key: string) => sum(rows.map((row) => Number(row[key])));
  expect(rows.slice(0, 25).map((row) => row.job_id)).toEqual(latest.map((a) => `${a.job_id}`));
  expect(sumColumn("requested_bytes")).toBe(sum(attempts.map((a) => a.request)));
  expect(sumColumn("peak_bytes")).toBe(sum(attempts.map((a) => a.peak ?? 0)));
  expect(sumColumn("elapsed_seconds")).toBe(sum(attempts.map((a) => a.end - a.start)));
  expect(sumColumn("cores")).toBe(sum(attempts.map((a) => a.cores)));
});

test("Next, Previous and Back keep the position in the list", async ({ page }) => {
  await openAs(page, "root", "#/jobs?days=all");
  await page.getByRole("button", { name: "Next" }).click();
  await expect(page.locator(".table-footer")).toContainText("26 to 50");
  const lastLink = getColumnCells(page, 1).last().getByRole("link");
  await lastLink.click();
  await expect(getHeading(page)).toContainText(/^Job \d/);
  await page.goBack();
  await expect(lastLink).toBeInViewport();
  await page.getByRole("button", { name: "Previous" }).click();
  await expect(page.locator(".table-footer")).toContainText("1 to 25");
});

test("a month includes its last day, as report's does", async ({ page }) => {
  await openAs(page, "root", "#/jobs");
  await page.getByText("Dates…").click();
  await page.getByRole("link", { name: "February 2026" }).click();
  const expectedCount = attempts.filter((a) => a.isInFebruary).length;
  expect(fixtures.reportedFebruaryCount).toBe(expectedCount);
  await expect(page.locator(".table-footer")).toContainText(`of ${expectedCount}`);
  await page.locator("summary", { hasText: "February 2026" }).click();
  await expect(page.getByLabel("Last day")).toHaveValue("2026-02-28");
  await page.getByLabel("Last day").fill("2026-01-15");
  await expect(page.getByText("The period ends before it starts.")).toBeVisible();
});

test("an empty list gives its cause", async ({ page }) => {
  for (const [fragment, expectedText] of [
    ["#/jobs?q=nothing", "No job id, user or job name matches “nothing”."],
    ["#/jobs?offset=9000", "The list ends before this page."],
    ["#/mine?since=2030-01-01", "There are none in this period."],
  ] as const) {
    await openAs(page, "ann", fragment);
    await expect(page.getByRole("main")).toContainText(expectedText);
    await expect(page.getByRole("main")).not.toContainText("jobfit ingest");
  }
});

test("a user lands on their failures, which lead to the verdict of why", async ({ page }) => {
  const { kill, explanation, failures } = fixtures;
  await page.setViewportSize({ width: 390, height: 800 });
  await openAs(page, kill.user, "");
  await page.getByRole("link", { name: "All", exact: true }).first().click();
  const own = attempts.filter((a) => a.user === kill.user);
  const failedCount = own.filter((a) => FAILED_STATES.includes(a.state)).length;
  await expect(getHeading(page)).toHaveText(`${failedCount} of your ${own.length} jobs failed`);
  await expect(page.locator(".failures h3")).toHaveText(failures.map((f) => f.summary));
  await expect(page.locator(".failures .snippet code")).toHaveText(
    failures.flatMap((f) => f.directives ?? []),
  );
  await expectAccessible(page);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  for (const tab of await page.getByLabel("Pages").getByRole("link").all())
    await expect(tab).toBeInViewport({ ratio: 1 });

  await page.getByRole("link", { name: explanation.summary }).click();
  await expect(getHeading(page)).toHaveText(explanation.summary);
  await expect(page.locator(".recommendation .snippet code")).toHaveText(
    explanation.changes.directives.join("\n"),
  );
  await expect(page.locator(".bar-list").first()).toContainText("before it was killed");
  const killed = own.find((a) => a.job_id === kill.id && a.start === kill.start)!;
  const busyPercent = (100 * killed.cpu_seconds!) / (killed.end - killed.start) / killed.cores;
  await expect(page.locator(".tile").first()).toContainText(`${Math.round(busyPercent)}% busy`);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
});

test("a job has a GPU tile only if its record has GPUs", async ({ page }) => {
  const tile = page.locator(".tile", { hasText: "GPUs busy" });
  await openAs(page, "root", `#/job?id=${fixtures.kill.id}`);
  await expect(page.locator(".tile").first()).toBeVisible();
  await expect(tile).toHaveCount(0);

  const reloadWith = async (fields: Partial<Job>) => {
    await page.route("**/api/job?*", async (route) => {
      const details = (await (await route.fetch()).json()) as JobDetails;
      await route.fulfill({ json: { ...details, job: { ...details.job, ...fields } } });
    });
    await page.reload();
  };
  await reloadWith({ gpus: 4, gpu_utilization: 0.25, gpu_peak_bytes: 3 * 2 ** 30, unused_gpus: 3 });
  await expect(tile).toContainText(/25%\s*of 4 GPUs/);
  await expect(tile).toContainText("3 GiB of GPU memory at the peak · 3 unused");
  await reloadWith({ gpus: 1 });
  await expect(tile).toContainText("utilisation unknown");
  await expect(tile).not.toContainText("0%");
});

test("a sorted table exports its rows in the order shown", async ({ page }) => {
  await openAs(page, "root", "#/?by=user&sort=-user");
  await expect(getColumnCells(page, 1)).toHaveText(["eve", "dee", "cy", "bob", "ann"]);
  const rows = await downloadCsv(page);
  expect(rows.map((row) => row.user)).toEqual(["eve", "dee", "cy", "bob", "ann"]);
});

test.describe("a failed request", () => {
  test.use({ allowedErrors: /Failed to load resource/ });

  test("can be retried, and a proxy's page is not shown", async ({ page }) => {
    const signInPage = { status: 401, contentType: "text/html", body: "<h1>Sign in</h1>" };
    await page.route("**/api/jobs?*", (route) => route.fulfill(signInPage));
    await openAs(page, "root", "#/jobs");
    await expect(page.getByRole("alert")).toContainText("your sign-in may have expired");

    const timeout = { status: 503, contentType: "text/plain", body: "the query timed out" };
    await page.route("**/api/jobs?*", (route) => route.fulfill(timeout));
    await expect(page.getByRole("alert")).toContainText("The query timed out");
    await page.unrouteAll();
    await page.getByRole("button", { name: "Retry" }).click();
    await expect(getColumnCells(page, 1)).toHaveCount(25);
    await expect(page.getByRole("alert")).toHaveCount(0);
  });
});
