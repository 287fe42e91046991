// A turn's messages. Images and documents are named, never loaded.
import { h } from './dom.js';
import { json, words } from './format.js';

const blocksOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content ?? []);

const fold = (tone, label, name, body, open) =>
  h('details', { 'data-tone': tone, open }, h('summary', h('small', label), ' ', name && h('code', name)), body);

function block(item, toolNames) {
  switch (item.type) {
    case 'text':
      return h('p.prose', item.text);
    case 'thinking':
      return fold('model', 'thinking', null, h('p.prose', item.thinking));
    case 'tool_use':
      return fold('tool', 'call', item.name, h('pre', json(item.input)));
    case 'tool_result':
      return fold(item.is_error ? 'failed' : 'tool', item.is_error ? 'error from' : 'result of', toolNames.get(item.tool_use_id),
        blocksOf(item.content).map((part) => block(part, toolNames)), item.is_error);
    case 'image':
    case 'document':
      return h('p', h('small', `[${item.type}, ${item.source?.media_type ?? item.source?.type}]`));
    default:
      return fold('wait', words(String(item.type)), null, h('pre', json(item)));
  }
}

export function messages(list) {
  const calls = list.flatMap(({ content }) => blocksOf(content)).filter(({ type }) => type === 'tool_use');
  const toolNames = new Map(calls.map(({ id, name }) => [id, name]));
  return h('ol.messages', list.map(({ role, content }) => {
    const blocks = blocksOf(content);
    return h('li', h('small', blocks[0]?.type === 'tool_result' ? 'tools' : role),
      h('div', blocks.map((item) => block(item, toolNames))));
  }));
}
