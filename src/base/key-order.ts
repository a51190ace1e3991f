/** Orders strings by their UTF-8 bytes. JavaScript's `<` differs: it puts emoji before U+E000 to U+FFFF. */
export function compareKeys(a: string, b: string): number {
  const shared = Math.min(a.length, b.length)
  for (let i = 0; i < shared; i++) {
    if (a.charCodeAt(i) !== b.charCodeAt(i)) return a.codePointAt(i)! - b.codePointAt(i)!
  }
  return a.length - b.length
}

/** The keys from `from` up to, but not including, `to`. */
export interface Span {
  from: string
  to?: string
}

export interface KeyRange {
  /** Literal text: `%` and `_` mean nothing special. */
  prefix?: string
  /** Exclusive, and in the direction of travel: in reverse, the keys before it. */
  startAfter?: string
  reverse?: boolean
}

export function spanOf({ prefix = '', startAfter, reverse }: KeyRange): Span {
  const span = { from: prefix, to: endOfPrefix(prefix) }
  return startAfter ? spanAfter(span, startAfter, reverse) : span
}

/** What remains of a span once `key` has been passed. No key holds NUL, so `key + \x01` is the next one. */
export function spanAfter(span: Span, key: string, reverse = false): Span {
  return overlap(span, reverse ? { from: '', to: key } : { from: `${key}\x01` })
}

/** The parts of a span on either side of the keys that start with `prefix`. */
export function spansAround(span: Span, prefix: string): Span[] {
  const before = overlap(span, { from: '', to: prefix })
  const after = overlap(span, { from: endOfPrefix(prefix)! })
  return [before, after].filter(({ from, to }) => to === undefined || compareKeys(from, to) < 0)
}

function overlap(a: Span, b: Span): Span {
  const from = compareKeys(a.from, b.from) > 0 ? a.from : b.from
  if (a.to === undefined || b.to === undefined) return { from, to: a.to ?? b.to }
  return { from, to: compareKeys(a.to, b.to) < 0 ? a.to : b.to }
}

function endOfPrefix(prefix: string): string | undefined {
  const characters = [...prefix.replace(/\u{10FFFF}+$/u, '')]
  const last = characters.pop()?.codePointAt(0)
  if (last === undefined) return undefined
  return characters.join('') + String.fromCodePoint(last === 0xd7ff ? 0xe000 : last + 1)
}
