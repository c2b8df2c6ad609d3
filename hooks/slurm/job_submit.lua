-- Applies jobfit's decisions in the controller, where users cannot bypass them. Copy this file to
-- the directory of slurm.conf, and set JobSubmitPlugins=lua. The controller holds its locks during
-- the call, so this plugin starts no process and reads only one small file that `jobfit hook table`
-- wrote. Keep TABLE_DIRECTORY on a local disk.

local TABLE_DIRECTORY = "/var/lib/jobfit/tables"

-- Must match hash_feature in src/model/name_pattern.cpp.
local function hash_feature(text)
  local hash = 0
  for index = 1, #text do
    hash = (hash * 65599 + text:byte(index)) % 4294967291
  end
  return hash
end

-- Slurm represents an unset value by a sentinel near the maximum of its type.
local function get_if_set(value, sentinel_min)
  return value and value > 0 and value < sentinel_min and value or nil
end

local function is_exempt(job)
  local script, comment = job.script or "", job.comment or ""
  return script:find("jobfit:keep", 1, true) or comment:find("jobfit:keep", 1, true) or
         comment:find("JOBFIT_SIZED=", 1, true) or job.environment.JOBFIT_KEEP
end

-- Whether `jobfit submit` has sized `job`. JOBFIT_SIZED must match `requested_mib`, because a job
-- inherits its submitter's environment.
local function is_sized(job, requested_mib)
  local sized_bytes = tonumber((job.environment.JOBFIT_SIZED or ""):match("^%d+"))
  return sized_bytes and math.abs(sized_bytes / 2 ^ 20 - requested_mib) <= requested_mib * 0.05
end

-- The history stores a job's total peak, which does not give the per-host peak of a multi-host job.
local function is_on_one_host(job)
  local task_count = get_if_set(job.num_tasks, 2 ^ 31) or 1
  local max_node_count = get_if_set(job.max_nodes, 2 ^ 31) or task_count
  return (get_if_set(job.min_nodes, 2 ^ 31) or 1) == 1 and max_node_count == 1
end

-- The offset is 0 for the first component, and a sentinel for an ordinary job.
local function is_heterogeneous(job)
  return (job.het_job_offset or 2 ^ 31) < 2 ^ 31
end

-- Options that declare the size of a step, a Java heap or a buffer. Only `jobfit` can compute the
-- memory that these need, so this plugin never lowers the request of a script that has one. Each
-- entry is a program and its option, as in src/analysis/script/programs.cpp.
local MEMORY_OPTIONS = {
  { "", "-Xmx" }, { "srun", " --mem" }, { "sort", " -S" }, { "sort", " --buffer-size" },
  { "samtools", " -m" }, { "spades", " -m" }, { "", " --memory" }, { "", " --max-mem" },
  { "", " --max_memory" }, { "", " --driver-memory" }, { "STAR", " --limit" },
}

local function declares_memory_size(script)
  local commands = ("\n" .. script):gsub("\n#[^\n]*", ""):gsub("\t", " "):gsub("\n", "\n ")
  for _, option in ipairs(MEMORY_OPTIONS) do
    local program_offset = commands:find(option[1], 1, true)
    if program_offset and commands:find(option[2], program_offset, true) then
      return true
    end
  end
  return false
end

-- Whether the reservation of `job` may be lowered under a kept limit. Must match find_job_blocker in
-- src/schedulers/slurm/kept_limit.cpp.
local function can_keep_limit(job)
  return job.requeue ~= 0 and not job.script:find("SLURM_MEM_PER_", 1, true) and
         not (job.comment or ""):find("%c")
end

local function append_mark(comment, mark)
  return (comment or "") == "" and mark or comment .. " " .. mark
end

-- Returns the new request in MiB (0 for no change, -1 to reject), a message and whether the site
-- keeps limits, or nil.
local function find_decision(uid, job, cores, requested_mib)
  local file = io.open(string.format("%s/%d", TABLE_DIRECTORY, uid))
  if not file then
    return
  end
  local text = file:read("*a")
  file:close()
  local version, queues = text:match("^jobfit table ([12])\nqueues ([^\n]*)")
  local queue = " " .. (job.partition or "") .. " "
  if not queues or (queues ~= "" and not (" " .. queues .. " "):find(queue, 1, true)) then
    return
  end
  local row_pattern =
    string.format("\n%.0f %d (%%d+) (%%-?%%d+) ([^\n]*)", hash_feature(job.name or ""), cores)
  for row_requested_mib, new_mib, message in text:gmatch(row_pattern) do
    if math.abs(tonumber(row_requested_mib) - requested_mib) <= requested_mib * 0.001 then
      return tonumber(new_mib), message, version == "2"
    end
  end
end

-- Applies the decision from the table to `job`. Returns whether the job is rejected.
local function apply_decision(job, submitter_uid)
  local uses_whole_nodes = job.shared == 0 or job.min_mem_per_node == 0 or job.min_mem_per_cpu == 0
  if not job.script or uses_whole_nodes or job.mem_per_tres or is_heterogeneous(job) or
     not is_on_one_host(job) then
    return false
  end
  local cores = get_if_set(job.min_cpus, 2 ^ 31) or 1
  local mib_per_core = get_if_set(job.min_mem_per_cpu, 2 ^ 53)
  local requested_mib =
    mib_per_core and mib_per_core * cores or get_if_set(job.min_mem_per_node, 2 ^ 53) or 0
  local new_mib, message, site_keeps_limits =
    find_decision(get_if_set(job.user_id, 2 ^ 32 - 2) or submitter_uid, job, cores, requested_mib)
  if not new_mib or (new_mib >= 0 and (is_exempt(job) or is_sized(job, requested_mib))) then
    return false
  end
  if new_mib > 0 and (requested_mib == 0 or new_mib < requested_mib) and
     declares_memory_size(job.script) then
    return false
  end
  local is_limit_kept = site_keeps_limits and new_mib > 0 and new_mib < requested_mib
  if is_limit_kept and not can_keep_limit(job) then
    return false
  end
  if new_mib > 0 then
    local mark = string.format("%.0f:%.0f:", new_mib * 2 ^ 20, requested_mib * 2 ^ 20)
    if is_limit_kept then
      mark = string.format("%s:%.0f", mark, requested_mib * 2 ^ 20)
    end
    job.environment.JOBFIT_SIZED = mark
    if is_limit_kept or not job.comment then
      job.comment = append_mark(job.comment, "JOBFIT_SIZED=" .. mark)
    end
    if mib_per_core then
      job.min_mem_per_cpu = math.ceil(new_mib / cores)
    else
      job.min_mem_per_node = new_mib
    end
  end
  slurm.log_user("jobfit: %s", message)
  return new_mib < 0
end

function slurm_job_submit(job, _, submitter_uid)
  local ok, result = pcall(apply_decision, job, submitter_uid)
  if not ok then
    slurm.log_info("jobfit: job_submit.lua failed, so the job is unchanged: %s", tostring(result))
  end
  return ok and result and slurm.ERROR or slurm.SUCCESS
end

-- The agent reads a kept limit from the job's comment, so a new comment inherits the old mark.
local function preserve_mark(change, job)
  local mark = (job.comment or ""):match("JOBFIT_SIZED=%d*:%d*:%d*:%d+")
  if mark and change.comment and not change.comment:find("JOBFIT_SIZED=", 1, true) then
    change.comment = append_mark(change.comment:gsub("%c", " "), mark)
  end
end

function slurm_job_modify(change, job)
  pcall(preserve_mark, change, job)
  return slurm.SUCCESS
end
