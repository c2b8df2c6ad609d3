-- Passes each job that sbatch submits to jobfit. Copy this file to the directory of slurm.conf on
-- the login nodes, and set CliFilterPlugins=lua. If jobfit is missing, fails or times out, the job
-- is submitted unchanged.

local JOBFIT = "/usr/local/bin/jobfit"
local CONFIG = "/etc/jobfit/config.toml"

local sizing_mark -- Records the original request if this filter changed the request.

local function shell_quote(argument)
  return "'" .. argument:gsub("'", "'\\''") .. "'"
end

local function run_hook(variables, arguments)
  local command = { "env -u JOBFIT_STORE JOBFIT_CONFIG=" .. shell_quote(CONFIG), variables,
                    "timeout -s KILL 5", shell_quote(JOBFIT), "hook" }
  for _, argument in ipairs(arguments) do
    command[#command + 1] = shell_quote(argument)
  end
  local pipe = assert(io.popen("exec </dev/null 2>/dev/null; " .. table.concat(command, " ")))
  local response = pipe:read("*a")
  pipe:close()
  return response
end

-- `options` does not distinguish defaults from explicit values, so jobfit gets sbatch's command
-- line. The directives of a piped script are available only in `options`.
local function make_hook_arguments(options)
  local arguments = { "options", "--scheduler", "slurm", "--" }
  if not options["argv"][1] and not options["wrap"] then
    for _, name in ipairs({ "job-name", "partition", "comment", "time", "mem", "mem-per-cpu",
                            "mem-per-gpu", "nodes", "ntasks", "ntasks-per-node", "cpus-per-task",
                            "exclusive" }) do
      local value = options[name]
      local is_default = value == "unset" or value == "-2" or
                         (not name:find("^mem") and (value == "0" or value == "1"))
      if value and not is_default then
        arguments[#arguments + 1] = "--" .. name .. "=" .. value:gsub("^0%?$", "0")
      end
    end
  end
  local file = assert(io.open("/proc/self/cmdline"))
  local command_line = file:read("*a"):gsub("^[^%z]*%z", "")
  file:close()
  for argument in command_line:gmatch("([^%z]*)%z") do
    arguments[#arguments + 1] = argument
  end
  return arguments
end

-- Applies jobfit's changes to `options`. Returns whether the job is rejected.
local function apply_decision(options)
  local response = "\n" .. run_hook("", make_hook_arguments(options))
  local decision = response:match("\n(%a+)\n$")
  if decision ~= "accept" and decision ~= "refuse" then
    return false
  end
  for name, value in response:gmatch("\nset %-%-(%S+) ([^\n]*)") do
    options[name] = value
  end
  sizing_mark = response:match("\nmark (JOBFIT_SIZED=[%d:]+)\n")
  if sizing_mark and not options["comment"] then
    options["comment"] = sizing_mark
  end
  for message in response:gmatch("\nsay ([^\n]*)") do
    io.stderr:write("jobfit: ", message, "\n")
  end
  return decision == "refuse"
end

function slurm_cli_setup_defaults()
  return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, component_index)
  if component_index ~= 0 or options["type"] ~= "sbatch" then
    return slurm.SUCCESS
  end
  local ok, is_rejected = pcall(apply_decision, options)
  return ok and is_rejected and slurm.ERROR or slurm.SUCCESS
end

function slurm_cli_post_submit(component_index, job_id)
  if sizing_mark and component_index == 0 then
    pcall(run_hook, sizing_mark, { "submitted", string.format("%d", job_id) })
  end
  return slurm.SUCCESS
end
