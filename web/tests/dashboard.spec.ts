import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Job } from "../src/types";
import {
  clickTableLink,
  expect,
  expectAccessible,
  getColumnCells,
  getFixtures,
  getHeading,
  test,
} from "./harness";

const fixtures = getFixtures<
  Record<"personal" | "killed" | "empty" | "site" | "secret", string> & {
    emptyEnvironment: Record<string, string>;
  }
>();
const XSS_JOB_NAME = "</script><script>alert(1)</script>";

test("drill-down from the overview reaches a job's recommendation", async ({ page }) => {
  await page.goto(fixtures.personal);
  await expect(getHeading(page)).toHaveText("97% of reserved memory went unused");
  await expect(page.locator(".user-changes")).toHaveCount(5);
  for (const name of ["Science", "Biology", "ann-work", "1019"]) await clickTableLink(page, name);
  await expect(getHeading(page)).toContainText("Job 1019");
  await page.reload();
  await page.locator(".recommendation").getByRole("button", { name: "Copy" }).click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(
    /^#SBATCH --mem=2\d+M$/m,
  );
});

for (const colorScheme of ["light", "dark"] as const) {
  test(`no page has a serious accessibility violation in ${colorScheme} mode`, async ({ page }) => {
    await page.emulateMedia({ colorScheme });
    for (const [url, expectedTitle] of [
      [fixtures.personal, "went unused"],
      [`${fixtures.personal}#/jobs`, "Jobs"],
      [`${fixtures.personal}#/hosts`, "6 hosts"],
      [`${fixtures.personal}#/predictor`, "would have wasted"],
      [`${fixtures.killed}#/job?id=77`, "ran out of memory"],
    ] as const) {
      await page.goto(url);
      await expect(getHeading(page)).toContainText(expectedTitle);
      await expect(page.locator("html")).toHaveAttribute("data-theme", colorScheme);
      await expectAccessible(page);
    }
  });
}

test("the URL preserves the period and the sort order", async ({ page }) => {
  await page.goto(`${fixtures.personal}#/?by=user`);
  await page.getByRole("link", { name: "7 days" }).click();
  await page.getByRole("button", { name: "Kills" }).click();
  await page.reload();
  await expect(getColumnCells(page, 1).first()).toHaveText("cy");
  await expect(getColumnCells(page, 2).first()).toHaveText("10");
});

test("search and chart values are keyboard accessible", async ({ page }) => {
  await page.goto(fixtures.personal);
  await page.getByRole("figure").first().press("ArrowRight");
  await expect(page.locator("figcaption").first()).toContainText("Reserved and wasted 310");
  await page.keyboard.press("/");
  await page.keyboard.type("3901\n");
  await expect(getColumnCells(page, 1)).toHaveText(["3901"]);
  await expect(getColumnCells(page, 1).getByRole("link")).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(getHeading(page)).toContainText("ran out of memory");
});

test("the allocation is shown only if it differs from the request", async ({ page }) => {
  const allocation = { allocated_bytes: 128 * 2 ** 30, memory_efficiency: 2 / 128 };
  await page.route(/api\/jobs\?.*=1019/, async (route) => {
    const [job] = (await (await route.fetch()).json()) as Job[];
    await route.fulfill({ json: [{ ...job, ...allocation }] });
  });
  for (const [id, expectedCells] of Object.entries({
    1018: /64 GiB\s*2 GiB\s*3%/,
    1019: /64 GiB\s*128 GiB allocated\s*2 GiB\s*2%/,
  })) {
    await page.goto(`${fixtures.personal}#/jobs?q=${id}`);
    await expect(page.locator("tbody")).toContainText(expectedCells);
  }
});

test("job names are escaped in HTML and CSV", async ({ page }) => {
  await page.goto(`${fixtures.personal}#/?user=ann`);
  await expect(getColumnCells(page, 1)).toHaveCount(4);
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Export CSV" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toContain("\r\n'=1+1,1,8,2,6,");
  await clickTableLink(page, XSS_JOB_NAME);
  await clickTableLink(page, "1900");
  await expect(getHeading(page)).toContainText(XSS_JOB_NAME);
});

for (const [viewer, expectedUsers] of Object.entries({
  root: ["ann", "bob", "cy", "dee", "fay"],
  max: ["ann", "bob"],
  cy: ["cy"],
})) {
  test(`${viewer} sees only the jobs in their access scope behind the proxy`, async ({ page }) => {
    await page.setExtraHTTPHeaders({
      "X-Jobfit-Proxy-Secret": fixtures.secret,
      "X-Remote-User": viewer,
    });
    await page.goto(`${fixtures.site}#/?by=user&sort=user`);
    await expect(getColumnCells(page, 1)).toHaveText(expectedUsers);
    await page.goto(`${fixtures.site}#/hosts?user=dee`);
    await expect(
      page.getByText(expectedUsers.includes("dee") ? "of 1 host" : "No jobs here"),
    ).toBeVisible();
    await page.goto(`${fixtures.site}#/jobs?q=2000`);
    await expect(
      page.getByText(expectedUsers.includes("bob") ? "bob-work" : "No jobs here"),
    ).toBeVisible();
  });
}

test("an empty store shows instructions, and then a new job without a reload", async ({ page }) => {
  await page.goto(`${fixtures.empty}#/jobs`);
  await expect(page.getByText("jobfit run --")).toBeVisible();
  const jobfit = `${import.meta.dirname}/../../build/bin/jobfit`;
  execFileSync(jobfit, ["run", "-q", "--name", "fresh", "--", "true"], {
    env: fixtures.emptyEnvironment,
  });
  await expect(getColumnCells(page, 2)).toHaveText(["fresh"]);
});

test("saved pages load no external resources", async ({ page }) => {
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  const expectedTextByPage = {
    run: "Memory over time",
    why: XSS_JOB_NAME,
    report: "'; DROP TABLE jobs; --",
  };
  for (const [name, expectedText] of Object.entries(expectedTextByPage)) {
    await page.goto(`file://${fixtures.directory}/${name}.html`);
    await expect(page.getByRole("main")).toContainText(expectedText);
    if (name !== "why") await expect(page.locator("canvas").first()).toBeVisible();
  }
  expect(requests.filter((url) => !url.startsWith("data:"))).toHaveLength(3);
});
