# Each command, with the flags that the docs have shown. Add to it, and never remove.
run: [--engine, --batch, --set, --out, --overwrite, --composed, --namespace, --view, --video, --trust-code, --plant, --dry-run,
  --resume, --allow-untested-severity, --allow-failed-rehearsal, --unsafe-network]
eval: [--env-id, --policy-path, --algorithm, --attack, --defense, --eps, --seeds, --episodes-per-seed, --max-steps, --norm,
  --attack-steps, --units, --signals, --channel, --paper, --no-adaptive, --attack-option, --defense-option, --task-option, --plugin,
  --batch, --out, --overwrite]
sweep: [--policy, --defense, --set, --out, --overwrite, --workers, --cluster, --junit, --trust-code]
margins: [--axis, --target, --confidence, --steps, --metric, --set, --out, --overwrite, --workers, --cluster, --trust-code]
search: [--axis, --margins, --target, --confidence, --steps, --metric, --set, --out, --overwrite, --workers, --cluster,
  --trust-code]
preflight: [--task, --latency, --has, --limit, --episodes, --out, --overwrite, --workers, --junit]
compare: [--on, --require, --tolerance, --set, --out, --overwrite, --workers, --cluster, --junit, --trust-code]
replay: [--row, --condition, --episode, --seed, --video, --view, --plugin, --trust-code]
report: [--export, --overwrite, --plugin, --trust-code]
check: [--recording, --plugin, --task, --set, --trust-code, --plant, --wait, --allow-untested-severity, --allow-failed-rehearsal,
  --unsafe-network]
list: [--markdown]
operate: [--namespace, --wait]
emulate: [--set, --out, --overwrite, --rate, --namespace, --built-in, --patience, --domain, --unsafe-network, --print-env,
  --trust-code]
disrupt: [--shift, --seed, --allow-commands]
calibrate: [--out, --overwrite, --scenario, --set, --topic, --reference, --still, --condition, --trust-code]
score: [--scenario, --out, --overwrite, --trust-code]
draft: [--joints, --out]
train: [--from, --against, --teacher, --dataset, --set, --out, --overwrite, --workers, --trust-code]
node: [--unsafe-network, --ros-args]
