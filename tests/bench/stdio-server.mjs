// A 2026-07-28 MCP server on stdio, with one tool, which returns `size` characters.
import { createInterface } from 'node:readline';

const RESULTS = {
  'server/discover': () => ({ supportedVersions: ['2026-07-28'], capabilities: { tools: {} } }),
  'tools/list': () => ({ tools: [{ name: 'local', inputSchema: { type: 'object' } }] }),
  'tools/call': (params) => ({ content: [{ type: 'text', text: 'x'.repeat(params.arguments.size) }] }),
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: { resultType: 'complete', ...RESULTS[method](params) } }));
}
