// The manifests against the APIs' schemas, and against each other. No cluster is asked.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import test from 'node:test';
import { parseAllDocuments } from 'yaml';

const folder = 'deploy/kubernetes';
const objects = readdirSync(folder)
  .flatMap((file) => parseAllDocuments(readFileSync(`${folder}/${file}`, 'utf8')))
  .map((document) => (assert.deepEqual(document.errors, []), document.toJS()));
const all = (...kinds) => objects.filter((object) => kinds.includes(object.kind));

for (const object of objects) {
  test(`${object.kind} ${object.metadata.name} fits its schema`, async () => {
    const library = object.apiVersion.startsWith('keda') ? '@kubernetes-models/keda' : 'kubernetes-models';
    const module = await import(`${library}/${object.apiVersion}/${object.kind}`);
    new module[object.kind](object).validate();
  });
}

test('each Service reaches a port of some pod', () => {
  for (const { spec } of all('Service')) {
    const pod = all('Deployment', 'StatefulSet')
      .map((owner) => owner.spec.template)
      .find(({ metadata }) => Object.entries(spec.selector).every(([k, v]) => metadata.labels[k] === v));
    assert.ok(pod.spec.containers[0].ports.some(({ name }) => name === spec.ports[0].targetPort));
  }
});

test('the autoscaler aims below what a pod can run', () => {
  const { concurrency } = JSON.parse(all('ConfigMap')[0].data['turnq.json']);
  assert.ok(Number(all('ScaledObject')[0].spec.triggers[0].metadata.targetValue) < concurrency);
});
