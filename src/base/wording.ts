/** 1234567 as `1,234,567`. `toLocaleString` would first have to load locale data. */
export function grouped(count: number): string {
  return String(count).replace(/(?<=^-?\d+)(?=(\d{3})+(\.|$))/g, ',')
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${grouped(count)} ${count === 1 ? noun : plural}`
}

/** The first few items of a list that may be too long for a message. */
export function firstFew(items: readonly string[], total = items.length, separator = ', '): string {
  const shown = items.slice(0, 3)
  return shown.join(separator) + (total > shown.length ? ` and ${grouped(total - shown.length)} more` : '')
}

export function quoted(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 77)}...` : text)
}

// Control characters, line separators and the marks that reorder text.
// eslint-disable-next-line no-control-regex
const UNSAFE = /[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g

/** Spells out whatever a terminal would act on, as JSON does. Valid one-line JSON stays valid. */
export function inert(text: string): string {
  return text.replace(UNSAFE, (character) =>
    character < ' '
      ? JSON.stringify(character).slice(1, -1)
      : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}
