// A live /metrics under promtool, and against the alerts and the manual.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { launch, until } from '../interop/lib/stage.mjs';
import { calling, startService } from './rig.mjs';

const namesIn = (text, pattern) => [...new Set([...text.matchAll(pattern)].map((match) => match[1]))].sort();

test('/metrics passes promtool, and is what the alerts and the manual take it for', async (t) => {
  const service = await startService(t, { agent: { model: 'a "quoted\\" model' } });
  await service.run({ id: 'a', script: calling(['lookup', {}], ['lookup', { drop: true }]), state: 'completed' });
  const text = await until(async () => {
    const page = await (await service.api('/metrics')).text();
    return page.includes('turnq_tool_call_duration_seconds_count') && page;
  });

  const check = launch(t, process.env.PROMTOOL, ['check', 'metrics'], { input: text });
  assert.equal(await check.done, 0, check.out + check.err);

  const served = namesIn(text, /^# TYPE (\w+)/gm);
  const manual = readFileSync('docs/monitoring.md', 'utf8');
  const alerts = readFileSync('deploy/prometheus/alerts.yml', 'utf8');
  assert.deepEqual(namesIn(manual, /`(turnq_\w+)`/g), served);
  assert.deepEqual(namesIn(alerts, /(turnq_\w+?)(?:_bucket)?\b/g).filter((name) => !served.includes(name)), []);
  assert.deepEqual(namesIn(manual, /`(Turnq\w+)`/g), namesIn(alerts, /alert: (\w+)/g));
});
