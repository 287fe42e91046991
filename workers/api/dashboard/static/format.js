// Numbers, times and JSON, for people.

const formatter = (options) => new Intl.NumberFormat('en', options).format;

export const count = formatter({});
export const short = formatter({ notation: 'compact', maximumSignificantDigits: 3 });
export const percent = formatter({ style: 'percent' });
export const words = (code) => code.replaceAll('_', ' ');

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_500) return `${Number((ms / 1000).toPrecision(2))} s`;
  const seconds = Math.round(ms / 1000);
  const [unit, name, part, partName] =
    seconds < 3600 ? [60, 'min', 1, 's'] : seconds < 86_400 ? [3600, 'h', 60, 'min'] : [86_400, 'd', 3600, 'h'];
  const rest = Math.floor((seconds % unit) / part);
  return `${Math.floor(seconds / unit)} ${name}${rest ? ` ${rest} ${partName}` : ''}`;
}

/** In its largest unit only. */
export const roughly = (ms) => (ms < 1000 ? '1 s' : duration(ms - (ms % 1000)).split(' ', 2).join(' '));

export const clock = (at) => new Date(at).toLocaleTimeString([], { hourCycle: 'h23' });

/** Characters that hide or reorder text are spelled out. */
export function json(value) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, 2).replace(/\p{Cf}/gu, (hidden) => hidden.split('').map(escape).join(''));
}

export const inputTokens = (usage) =>
  usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;

export const cacheHits = (usage) =>
  inputTokens(usage) ? percent(usage.cache_read_input_tokens / inputTokens(usage)) : '–';
