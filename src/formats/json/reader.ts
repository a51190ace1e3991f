import { type Fields, isObject } from '../../atproto/value/encode.js'
import { refuse, type RepobaseError } from '../../base/errors.js'
import type { Input } from '../files/input.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import { Collector, errorAt } from '../unsigned/collector.js'
import type { Place } from '../unsigned/sorter.js'
import { noticeOf, Notices } from './notices.js'
import type { JsonFormat, JsonShape } from './shape.js'
import { type JsonValue, streamJsonValues } from './text.js'

type Formats = Record<string, JsonFormat>

/** Reads whichever of the `formats` the input is in. Only one value at a time is in memory. */
export async function readJsonSnapshot(
  input: Input,
  options: ReadOptions & { from?: string },
  formats: Formats,
): Promise<Snapshot> {
  const collector = new Collector(input.name, options)
  try {
    const reader = new JsonReader(collector, formats)
    if (options.from) await reader.expect(options.from)
    for await (const values of streamJsonValues(input)) {
      for (const value of values) if (!reader.readUsualRow(value)) await reader.read(value)
    }
    return collector.finish(reader.finish() ?? refuse(`${input.name} is empty`, 'empty_file'))
  } catch (error) {
    collector.close()
    throw error
  }
}

/** How many lines may come before the first event of a capture. */
const MOST_UNDECIDED = 100

class JsonReader {
  readonly #collector: Collector
  readonly #formats: Formats
  readonly #notices = new Notices()
  #kind: string | undefined
  #shape: JsonShape | undefined
  #documents = 0
  /** Before the kind is known: what is wrong with the first lines, unless they turn out to be a capture's. */
  readonly #undecided: { place: Place; error: RepobaseError; isNotice: boolean }[] = []

  constructor(collector: Collector, formats: Formats) {
    this.#collector = collector
    this.#formats = formats
  }

  async expect(kind: string): Promise<void> {
    this.#kind = kind
    const module = await this.#formats[kind].json?.()
    if (module) this.#decide(kind, module.shape)
  }

  /** Reads a row of the same shape as those before, which saves a promise for nearly every line. */
  readUsualRow({ value, line }: JsonValue): boolean {
    const shape = this.#shape
    if (!shape || shape.isDocument || !isObject(value) || !shape.recognises(value)) return false
    shape.read(value, line, this.#collector)
    return true
  }

  async read({ value, line, error }: JsonValue): Promise<void> {
    if (error) return this.#unreadable(line, error)
    if (this.#shape?.isDocument) return this.#readDocument(this.#shape, value, line)
    if (!Array.isArray(value)) return this.#readRow(value, line)
    this.#kind ??= Object.keys(this.#formats).find((kind) => this.#formats[kind].isList)
    for (const [index, row] of value.entries()) await this.#readRow(row, `line ${line}, item ${index + 1}`)
  }

  /** The kind, unless there was nothing to tell it by. */
  finish(): string | undefined {
    if (!this.#shape) this.#settleUndecided()
    this.#collector.notes.push(...this.#notices.notes('line'))
    return this.#kind
  }

  async #readRow(row: unknown, place: Place): Promise<void> {
    if (!isObject(row)) return this.#unreadable(place, unknownShape(row, place))
    if (this.#shape?.recognises(row)) return this.#shape.read(row, place, this.#collector)

    const notice = noticeOf(row)
    if (notice && (!this.#shape || this.#shape.events)) {
      this.#notices.add(notice)
      if (!this.#shape) this.#unreadable(place, unknownShape(row, place), true)
      return
    }
    const found = await this.#findShape(row)
    if (!found) return this.#unreadable(place, unknownShape(row, place))
    const [kind, shape] = found
    if (!this.#shape) this.#decide(kind, shape)
    else if (shape.events ?? this.#shape.events) {
      return this.#unreadable(
        place,
        errorAt(place, `this is ${kind}, which cannot be mixed with ${this.#kind}`),
      )
    }
    if (shape.isDocument) this.#readDocument(shape, row, place)
    else shape.read(row, place, this.#collector)
  }

  #readDocument(shape: JsonShape, value: unknown, place: Place): void {
    if (isObject(value) && this.#documents++ === 0) return shape.read(value, place, this.#collector)
    this.#unreadable(place, errorAt(place, `a ${this.#kind} file is one JSON object`))
  }

  async #findShape(row: Fields): Promise<[kind: string, shape: JsonShape] | undefined> {
    for (const [kind, { json }] of Object.entries(this.#formats)) {
      const shape = (await json?.())?.shape
      if (shape?.isDocument && this.#kind) continue
      if (shape?.recognises(row)) return [kind, shape]
    }
    return undefined
  }

  #decide(kind: string, shape: JsonShape): void {
    this.#kind ??= kind
    this.#shape = shape
    this.#collector.rules = shape
    this.#settleUndecided()
  }

  #unreadable(place: Place, error: RepobaseError, isNotice = false): void {
    if (this.#shape) return this.#collector.unreadable(place, error)
    this.#undecided.push({ place, error, isNotice })
    const mayBeCapture = isNotice || this.#collector.options.salvage
    if (!mayBeCapture || this.#undecided.length > MOST_UNDECIDED) this.#settleUndecided()
  }

  #settleUndecided(): void {
    for (const { place, error, isNotice } of this.#undecided) {
      if (!isNotice || !this.#shape?.events) this.#collector.unreadable(place, error)
    }
  }
}

function unknownShape(value: unknown, place: Place): RepobaseError {
  const cause =
    serverError(value) ?? 'this JSON is not a row with "collection" and "rkey", nor clearly another kind'
  return errorAt(place, cause, 'ambiguous_kind')
}

function serverError(value: unknown): string | undefined {
  if (!isObject(value)) return undefined
  const { error, message } = value
  if (typeof error !== 'string' && !isObject(error)) return undefined
  const said = typeof error === 'string' && typeof message === 'string' ? `${error}: ${message}` : error
  return `this is a server's error, not a repo: ${JSON.stringify(said).slice(0, 300)}; download it again`
}
