import { type Fields, isObject } from '../../atproto/value/encode.js'
import { at, refuse } from '../../base/errors.js'
import { checkKey } from '../../kv/checks.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { inPages } from '../../base/pages.js'
import { cidOfEntry, sameContent } from '../../repo/entry.js'
import { isTombstone, OWN_PREFIX, splitKey } from '../../repo/keys.js'
import type { ReservedEntry } from '../../repo/source.js'
import { counted, firstFew, quoted } from '../../base/wording.js'
import { kindOfRow, readEvent, readListed, type ReadRow, readRow } from './read-rows.js'
import { type JsonValue, readJsonValues } from './text.js'
import { type Placed, type Snapshot, type ReadOptions, unsignedSnapshot } from '../snapshot.js'

type Kind = string
type JsonOptions = ReadOptions & { from?: Kind }

/** Reads any of the JSON kinds. */
export function readJsonSnapshot(name: string, bytes: Buffer, options: JsonOptions): Snapshot {
  const reader = new JsonReader(name, options)
  for (const value of readJsonValues(bytes, name)) reader.read(value)
  return reader.finish()
}

class JsonReader {
  readonly #name: string
  readonly #account: string | undefined
  #kind: Kind | undefined
  #values = 0
  readonly #placed: Placed[] = []
  /** Events and pages may repeat a key; these are their latest. */
  readonly #latest = new Map<string, Placed & { time: number }>()
  readonly #reserved: ReservedEntry[] = []
  readonly #dids = new Set<string>()
  readonly #altered: string[] = []
  #others = 0

  constructor(name: string, { from, did }: JsonOptions) {
    this.#name = name
    this.#kind = from
    this.#account = did
  }

  read({ value, line }: JsonValue): void {
    const place = placeOf(this.#name, line)
    this.#kind ??= at(place(), () => kindOf(value))
    if (this.#kind === 'snapshot' || this.#kind === 'statebase') {
      if (!isObject(value) || this.#values > 0) refuse(`${place()}: a ${this.#kind} file is one JSON object`)
      for (const [key, inner] of Object.entries(value)) {
        if (this.#kind === 'snapshot') this.#collection(key, inner)
        else this.#mapEntry(key, inner)
      }
    } else if (Array.isArray(value)) {
      value.forEach((row, index) => this.#row(row, () => `${place()}, item ${index + 1}`))
    } else this.#row(value, place)
    this.#values++
  }

  finish(): Snapshot {
    const name = this.#name
    if (!this.#kind) refuse(`${name} is empty`, 'empty_file')
    if (this.#dids.size > 1) {
      refuse(`${name} holds ${this.#dids.size} accounts (${firstFew([...this.#dids])})`, 'ambiguous_account')
    }
    if (this.#dids.size === 0 && this.#others > 0) refuse(`${name} holds nothing of ${this.#account}`)
    const altered = this.#altered
    const notes =
      altered.length > 0
        ? [
            `${counted(altered.length, 'record')} no longer had the CID stated in the file: ${firstFew(altered)}`,
          ]
        : []
    const [did = this.#account ?? null] = this.#dids
    const reserved = this.#reserved
    return {
      ...unsignedSnapshot(name, this.#kind, did, [...this.#placed, ...this.#latest.values()], notes),
      async *reserved() {
        yield* inPages(reserved)
      },
    }
  }

  #row(row: unknown, place: () => string): void {
    const kind = kindOfRow(row) ?? refuse(`${place()}: ${complaint(row)}`, 'ambiguous_kind')
    const { records, did, time_us: time } = row as Fields
    if (kind === 'ndjson') this.#add(place, () => readRow(row as Fields))
    else if (kind === 'listrecords' && Array.isArray(records)) {
      records.forEach((listed, index) =>
        this.#add(
          () => `${place()}, record ${index + 1}`,
          () => readListed(listed),
          NaN,
        ),
      )
    } else if (kind === 'listrecords') this.#add(place, () => readListed(row), NaN)
    // Another account's odd event must not stop the import of this one.
    else if (this.#account && did !== this.#account) this.#others++
    else this.#add(place, () => readEvent(row as Fields), typeof time === 'number' ? time : 0)
  }

  #collection(collection: string, records: unknown): void {
    if (!isObject(records)) {
      refuse(`${this.#name}: the collection ${quoted(collection)} is not an object of records`)
    }
    for (const [rkey, record] of Object.entries(records)) {
      this.#add(
        () => `${this.#name}, ${collection}/${rkey}`,
        () => readRow({ collection, rkey, record }),
      )
    }
  }

  #mapEntry(key: string, value: unknown): void {
    const id = splitKey(key)
    if (id) {
      this.#add(
        () => `${this.#name}, ${key}`,
        () => readRow(isTombstone(value) ? { ...id, deleted: true } : { ...id, record: value }),
      )
    } else if (!key.startsWith(OWN_PREFIX)) {
      const json = JSON.stringify(value)
      checkSize(`${this.#name}: ${key}`, Buffer.byteLength(json), LIMITS.blockBytes)
      this.#reserved.push([at(this.#name, () => checkKey(key)), json])
    }
  }

  /** With a `time`, the key may come again: the later one wins, or with NaN both must be the same. */
  #add(place: () => string, read: () => ReadRow | undefined, time?: number): void {
    const row = at(place, read)
    if (!row) return
    const { entry, did, cid } = row
    if (did && this.#account && did !== this.#account) return void this.#others++
    if (did) this.#dids.add(did)
    if (entry.bytes && typeof cid === 'string' && cid !== cidOfEntry(entry)) this.#altered.push(entry.key)
    if (entry.expiresAt !== null && entry.expiresAt <= Date.now()) return

    const earlier = time === undefined ? undefined : this.#latest.get(entry.key)
    const clashes = earlier && Number.isNaN(time) && !sameContent(earlier.entry, entry)
    if (time === undefined || clashes) this.#placed.push({ entry, place })
    else if (!(earlier && earlier.time > time)) this.#latest.set(entry.key, { entry, place, time })
  }
}

/** Made apart from the parsed value, which a closure beside it would keep in memory. */
function placeOf(name: string, line: number): () => string {
  return () => `${name}, line ${line}`
}

function kindOf(value: unknown): Kind {
  if (Array.isArray(value)) return 'rows'
  const kind = kindOfRow(value)
  if (kind) return kind
  if (isObject(value)) {
    const entries = Object.entries(value)
    const isMap = entries.some(([key]) => key.includes('/') || key.startsWith('__'))
    if (isMap && entries.every(([key, inner]) => !splitKey(key) || isObject(inner))) return 'statebase'
    if (entries.every(([, inner]) => isObject(inner) && Object.values(inner).every(isObject))) {
      return 'snapshot'
    }
  }
  refuse(complaint(value), 'ambiguous_kind')
}

function complaint(value: unknown): string {
  if (isObject(value) && (typeof value.error === 'string' || isObject(value.error))) {
    const { error, message = '' } = value
    const quote = JSON.stringify(
      typeof error === 'string' && message ? `${error}: ${message as string}` : error,
    )
    return `this is a server's error, not a repo: ${quote.slice(0, 300)}; download it again`
  }
  return 'this JSON is not a row with "collection" and "rkey", nor clearly another kind'
}
