import { FieldPath } from '../../atproto/value/fields.js'
import { compareKeys } from '../../base/key-order.js'
import type { LiveEntry } from '../../repo/entry.js'
import { recordTime } from '../../repo/query/dates.js'
import { compileFilters, type Filters } from '../../repo/query/filter.js'
import { queryRecords } from '../../repo/query/query.js'
import { parsePath } from '../../repo/query/where.js'
import { asSource, type SourceOrRepo } from '../../repo/source.js'
import { eachOf, type Sources } from '../sources.js'
import { type Period, periodNamed, withEmptyPeriods } from './periods.js'

export interface CountQuery extends Filters {
  collection?: string
  /** `year`, `month`, `day`, `weekday`, `hour`, `collection` or a path. `.day` is the field named "day". */
  by: string
}

type Value = string | number | boolean | null

export interface CountRow {
  /** Null for the records that have no date, or no value at the path. */
  value: Value
  count: number
}

/** The distinct values of one record. */
type ValuesOf = (entry: LiveEntry, now: number) => Iterable<Value>

/** Counts records by value, over any number of sources: `add` each in turn, then take `rows`. */
export class Tally {
  readonly period: Period | undefined
  /** Set if it counts by a field. */
  readonly path: string | undefined
  readonly #query: CountQuery
  readonly #valuesOf: ValuesOf
  #counts = new Map<Value, number>()

  /** A mistake throws at once, before any source is read. */
  constructor(query: CountQuery) {
    compileFilters(query)
    const { by } = query
    this.#query = query
    this.period = periodNamed(by)
    this.path = this.period || by === 'collection' ? undefined : by.replace(/^\./, '')
    if (this.period) this.#valuesOf = byPeriod(this.period)
    else this.#valuesOf = this.path === undefined ? byCollection : byPath(this.path)
  }

  /** A source that fails adds nothing. */
  async add(from: SourceOrRepo): Promise<void> {
    const counts = new Map<Value, number>()
    await asSource(from, async (source) => {
      const now = source.now ?? Date.now()
      for await (const page of queryRecords(source, this.#query)) {
        for (const entry of page) {
          for (const value of this.#valuesOf(entry, now)) increase(counts, value, 1)
        }
      }
    })
    if (this.#counts.size === 0) this.#counts = counts
    else for (const [value, count] of counts) increase(this.#counts, value, count)
  }

  /** How many different values it has met. Null is not one. */
  get size(): number {
    return this.#counts.size - Number(this.lacking > 0)
  }

  /** How many records had no value. */
  get lacking(): number {
    return this.#counts.get(null) ?? 0
  }

  /**
   * Times in order, and other values most frequent first. `fill` adds short runs of empty periods.
   * There may be a row for every record, so each is made only when it is wanted.
   */
  *rows({ fill = false, limit = Infinity } = {}): Generator<CountRow> {
    let left = limit
    for (const row of this.period ? this.#inOrder(this.period, fill) : this.#mostFrequentFirst()) {
      if (left-- === 0) return
      yield row
    }
    if (this.lacking > 0 && left > 0) yield { value: null, count: this.lacking }
  }

  #inOrder(period: Period, fill: boolean): CountRow[] {
    const found = [...this.#counts.keys()].filter((value) => typeof value === 'number').sort((a, b) => a - b)
    const numbers = fill ? withEmptyPeriods(period, found) : found
    return numbers.map((number) => ({ value: period.nameOf(number), count: this.#counts.get(number) ?? 0 }))
  }

  *#mostFrequentFirst(): Generator<CountRow> {
    const byCount = new Map<number, Value[]>()
    this.#counts.forEach((count, value) => {
      if (value === null) return
      if (!byCount.has(count)) byCount.set(count, [])
      byCount.get(count)!.push(value)
    })
    for (const [count, values] of [...byCount].sort(([a], [b]) => b - a)) {
      for (const value of values.sort(compareValues)) yield { value, count }
    }
  }
}

/** How many of the records that pass the filters have each value. */
export async function countBy(sources: Sources, query: CountQuery): Promise<CountRow[]> {
  const tally = new Tally(query)
  for await (const source of eachOf(sources)) await tally.add(source)
  return [...tally.rows()]
}

function byCollection({ key }: LiveEntry): Value[] {
  return [key.slice(0, key.indexOf('/'))]
}

function byPeriod(period: Period): ValuesOf {
  return (entry, now) => {
    const time = recordTime(entry, now)
    return [time === undefined ? null : period.numberOf(time)]
  }
}

function byPath(text: string): ValuesOf {
  const path = new FieldPath(parsePath(text))
  return ({ bytes }) => {
    const found = path.values(bytes)
    if (found.length < 2) return [found[0] ?? null]
    const values = new Set(found.filter((value) => value != null))
    return values.size > 0 ? values : [null]
  }
}

function increase(counts: Map<Value, number>, value: Value, count: number): void {
  counts.set(value, (counts.get(value) ?? 0) + count)
}

function compareValues(a: Value, b: Value): number {
  if (typeof a !== typeof b) return compareKeys(typeof a, typeof b)
  return typeof a === 'string' ? compareKeys(a, b as string) : Number(a) - Number(b)
}
