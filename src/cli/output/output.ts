import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { messageOf, RepobaseError } from '../../base/errors.js'
import { inPages } from '../../base/pages.js'
import { inert } from '../../base/wording.js'
import { type Row, rowToJson } from '../../formats/json/rows.js'
import { ClosedPipe, type Shell } from '../runtime/shell.js'
import { csvHeader, type Format, rowWriter } from './formats.js'
import type { Layout, Listing } from './layout.js'
import type { Screen } from './screen.js'

const CLEAR_LINE = '\r\x1b[K'
const PROGRESS_INTERVAL = 100

/** The one renderer: data to standard output in the chosen format, and messages to standard error. */
export class Output {
  format: Format = 'tsv'
  /** Whether the user asked for the format. */
  chosen = false
  /** Set when the format is `table`. Its libraries are not loaded otherwise. */
  screen!: Screen
  /** Set once the command's write is durable, so that a failure to print does not pass for a failed write. */
  committed = false
  /** Leaves out the sentence that a write prints beside its rows. */
  quiet = false
  readonly #shell: Shell
  #tables!: typeof import('./table.js')
  #progressShown = false
  #progressAt = Date.now()

  constructor(shell: Shell) {
    this.#shell = shell
  }

  async configure(format: Format | undefined, color: boolean): Promise<void> {
    this.chosen = format !== undefined
    this.format = format ?? (this.#shell.stdout.terminal ? 'table' : 'tsv')
    if (!this.isForPerson) return
    const { Screen } = await import('./screen.js')
    this.screen = new Screen(this.#shell, color)
    this.#tables = await import('./table.js')
  }

  get isForPerson(): boolean {
    return this.format === 'table'
  }

  /** How many rows a person wants at once, unless they asked for a table or for a number. */
  get screenful(): number {
    const { terminal } = this.#shell.stdout
    return terminal && !this.chosen ? Math.max(20, 2 * terminal.rows - 8) : Infinity
  }

  /** How many rows a table shows. Whoever gives a limit gets all that it lets through. */
  rowsFor(limit: number | undefined): number {
    return limit === undefined ? this.screenful : Infinity
  }

  /** The caller has made it safe for a terminal. */
  write(data: string | Uint8Array): void {
    this.progress()
    try {
      this.#shell.stdout.write(data)
    } catch (error) {
      if (!this.committed || error instanceof ClosedPipe) throw error
      throw new RepobaseError(
        'io',
        `the write was committed; only printing its result failed: ${messageOf(error)}`,
        { cause: error },
      )
    }
  }

  safe(text: string): string {
    return text.replace(/[^\n]+/g, inert)
  }

  listing<R extends object>(layout: Layout<R>, most = this.screenful): Listing<R> {
    if (this.format === 'table') return new this.#tables.TableListing(this, layout, most)
    const writeRow = rowWriter(this.format, layout)
    const header = this.format === 'csv' ? csvHeader(layout.columns) : ''
    const isArray = this.format === 'json'
    const page = new ByteWriter()
    let first = true
    return {
      add: (rows) => {
        page.length = 0
        for (const row of rows) {
          if (isArray) page.latin1(first ? '[\n' : ',\n')
          else if (first) page.text(header)
          writeRow(page, row)
          if (!isArray) page.latin1('\n')
          first = false
        }
        this.write(page.view())
        return true
      },
      end: () => {
        if (isArray) this.write(first ? '[]\n' : '\n]\n')
        else this.write(first ? header : '')
      },
    }
  }

  all<R extends object>(layout: Layout<R>, rows: Iterable<R>, most?: number): void {
    const listing = this.listing(layout, most)
    for (const page of inPages(rows)) if (!listing.add(page)) break
    listing.end()
  }

  /** Tells whether there was any row. */
  async pages<Item, R extends object>(
    layout: Layout<R>,
    pages: AsyncIterable<Item[]>,
    rowOf: (item: Item) => R,
    most?: number,
  ): Promise<boolean> {
    const listing = this.listing(layout, most)
    let found = false
    for await (const page of pages) {
      found ||= page.length > 0
      if (!listing.add(page.map(rowOf))) break
    }
    listing.end()
    return found
  }

  /** A single result. A person gets the sentence, or else its fields one to a line. */
  one<R extends object>(layout: Layout<R>, row: R, sentence?: string): void {
    if (sentence !== undefined) this.#report(sentence.split('\n')[0])
    if (this.format === 'json') this.write(`${rowToJson(row as Row)}\n`)
    else if (!this.isForPerson) this.all(layout, [row])
    else if (sentence === undefined) this.write(this.#tables.drawFields(this.screen, layout, row))
    else this.write(this.screen.sentence(this.safe(sentence)))
  }

  /** The result of a write to many: rows for a program, and the sentence for a person. */
  written<R extends object>(layout: Layout<R>, rows: readonly R[], sentence: string): void {
    this.#report(sentence)
    if (!this.isForPerson) this.all(layout, rows)
    else if (sentence !== '') this.write(`${this.safe(sentence)}\n`)
  }

  /** A log that gets only the rows of a write would not say what happened. */
  #report(sentence: string): void {
    const isPiped = !this.isForPerson && !this.#shell.stdout.terminal
    if (this.committed && isPiped && !this.quiet && sentence !== '') this.note(sentence)
  }

  note(message: string): void {
    this.progress()
    this.#shell.stderr.write(`${this.safe(message)}\n`)
  }

  error(message: string): void {
    this.note(`repobase: ${message.replaceAll('\n', '\n  ')}`)
  }

  /** Shows a line that the next output replaces; with no text, only removes it. On a terminal alone. */
  progress(text?: string, immediately = false): void {
    const { stderr } = this.#shell
    if (!stderr.terminal) return
    const isDue = immediately || Date.now() - this.#progressAt >= PROGRESS_INTERVAL
    if (!(text === undefined ? this.#progressShown : isDue)) return
    this.#progressShown = text !== undefined
    this.#progressAt = Date.now()
    stderr.write(CLEAR_LINE + inert(text ?? '').slice(0, stderr.terminal.columns - 1))
  }
}
