import { type Fields, isObject } from '../../atproto/value/encode.js'
import { counted } from '../../base/wording.js'
import { Mentions } from '../unsigned/mentions.js'

/** What a server or a program says of the stream itself, between its events. */
export interface Notice {
  level: 'error' | 'info'
  text: unknown
}

export function noticeOf(line: Fields): Notice | undefined {
  if ('collection' in line) return undefined
  if (typeof line.error === 'string') return { level: 'error', text: line.error }
  const { $type, name } = isObject(line.payload) ? line.payload : line
  if (typeof $type === 'string' && $type.endsWith('#info')) return { level: 'info', text: name }
  // The log of a Go program, where standard error went to the same file.
  if (typeof line.level !== 'string' || typeof line.msg !== 'string') return undefined
  return { level: line.level === 'ERROR' ? 'error' : 'info', text: line.msg }
}

export class Notices {
  readonly #mentions = { error: new Mentions(), info: new Mentions() }

  add({ level, text }: Notice): void {
    this.#mentions[level].add(typeof text === 'string' ? text.slice(0, 80) : 'unnamed')
  }

  /** `unit` is what the capture is made of, such as a line. */
  notes(unit: string): string[] {
    return Object.entries(this.#mentions)
      .filter(([, mentions]) => mentions.count > 0)
      .map(
        ([level, mentions]) =>
          `passed over ${counted(mentions.count, `${level} ${unit}`)}: ${mentions.firstFew()}`,
      )
  }
}
