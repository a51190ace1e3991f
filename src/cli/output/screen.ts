import { Chalk, type ChalkInstance } from 'chalk'
import stringWidth from 'string-width'
import { DAY, HOUR, isoTime, MINUTE, SECOND } from '../../base/time.js'
import { indentJson } from '../../formats/json/rows.js'
import type { Shell } from '../runtime/shell.js'

const TONES = { name: 'cyan', faint: 'dim', good: 'green', changed: 'yellow', bad: 'red' } as const

export type Tone = keyof typeof TONES

const UNITS = [
  { unit: SECOND, name: 's' },
  { unit: MINUTE, name: 'min' },
  { unit: HOUR, name: 'h' },
]

/** Text of one column to a character, which needs no splitting into graphemes. */
const NARROW = /^[ -~→·…]*$/

/** Text for people: colour, widths and readable times. */
export class Screen {
  readonly width: number
  readonly chalk: ChalkInstance
  readonly now: number
  readonly #shell: Shell
  readonly #showsTimes: boolean
  #graphemes: Intl.Segmenter | undefined

  constructor(shell: Shell, color: boolean, showsTimes = true) {
    const { stdout, env, clock } = shell
    this.width = stdout.terminal?.columns ?? (Number(env.COLUMNS) || 120)
    this.chalk = new Chalk({ level: color && stdout.terminal ? 1 : 0 })
    this.now = clock()
    this.#shell = shell
    this.#showsTimes = showsTimes && this.width >= 120
  }

  /** The same, with dates that leave out the time of day. */
  withoutTimes(): Screen {
    return new Screen(this.#shell, this.chalk.level > 0, false)
  }

  paint(tone: Tone | undefined, text: string): string {
    return tone ? this.chalk[TONES[tone]](text) : text
  }

  measure(text: string): number {
    return NARROW.test(text) ? text.length : stringWidth(text)
  }

  /** Cuts inert text to a width, between characters as people see them. */
  fit(text: string, width: number): string {
    if (this.measure(text) <= width) return text
    if (NARROW.test(text)) return `${text.slice(0, Math.max(0, width - 1))}…`
    let kept = ''
    let room = width - 1
    for (const { segment } of (this.#graphemes ??= new Intl.Segmenter()).segment(text)) {
      room -= this.measure(segment)
      if (room < 0) break
      kept += segment
    }
    return `${kept}…`
  }

  /** Relative within a day, and otherwise the date in UTC. */
  when(time: number | string | null | undefined): string {
    const instant = new Date(time ?? NaN).getTime()
    if (Number.isNaN(instant)) return ''
    const distance = Math.abs(this.now - instant)
    if (distance >= DAY) {
      return isoTime(instant)
        .slice(0, this.#showsTimes ? 16 : 10)
        .replace('T', ' ')
    }
    if (distance < 2 * SECOND) return 'just now'
    const { unit, name } = UNITS.find(({ unit }) => distance < 90 * unit)!
    const span = `${Math.round(distance / unit)} ${name}`
    return instant > this.now ? `in ${span}` : `${span} ago`
  }

  bytes(count: number | null): string {
    if (count === null) return ''
    const power = Math.min(3, Math.floor(Math.log10(Math.max(1, count)) / 3))
    return power === 0 ? `${count} B` : `${(count / 1000 ** power).toFixed(1)} ${'kMG'[power - 1]}B`
  }

  /** Inert JSON text, indented and coloured. */
  json(json: string): string {
    return indentJson(json).replace(/("[^"\\]*(?:\\.[^"\\]*)*")(:)?/g, (_, text: string, colon?: string) =>
      colon ? `${this.paint('name', text)}:` : this.paint('good', text),
    )
  }

  /** The first line is the news, and the rest is detail. */
  sentence(text: string): string {
    const [news, ...details] = text.split('\n')
    return `${[news, ...details.map((line) => this.paint('faint', line))].join('\n')}\n`
  }
}
