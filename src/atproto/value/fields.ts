import { LIMITS } from '../../base/limits.js'
import { formatCid } from '../cid.js'
import {
  ARRAY,
  BYTES,
  CborReader,
  Malformed,
  MAP,
  NEGATIVE,
  simpleValue,
  spells,
  TAG,
  TEXT,
  UINT,
} from './cbor.js'
import { decodeLoosely, type Json, type JsonObject } from './decode.js'

/** A link counts as its CID. An object, bytes or an empty array is there but has no value: undefined. */
export type Scalar = string | number | boolean | null | undefined

/** A map of one field with an empty name, which lets any value be decoded as a record. */
const WRAPPER = Buffer.from([0xa1, 0x60])

/** A dotted path into records, followed in their bytes. That saves decoding the other fields. */
export class FieldPath {
  /** Each step with one character for each of its UTF-8 bytes. */
  readonly #names: string[]
  readonly #indexes: number[]

  constructor(steps: readonly string[]) {
    this.#names = steps.map((step) => Buffer.from(step).toString('latin1'))
    this.#indexes = steps.map((step) => (/^\d+$/.test(step) ? +step : -1))
  }

  /** Every value at the path. An array stands for each of its elements, unless a step is an index. */
  values(block: Buffer): Scalar[] {
    const found: Scalar[] = []
    tolerantly(() => this.#follow(new CborReader(block), 0, 0, (reader) => readScalars(reader, found)))
    return found
  }

  /** The field as JSON. A path that passes through an array gives an array of what its elements have. */
  pick(block: Buffer): Json | undefined {
    const found: Json[] = []
    const arrive = (reader: CborReader, unwrap?: string): void => {
      const value = readValue(reader)
      if (value != null) found.push(unwrap ? (value as JsonObject)[unwrap] : value)
    }
    const fannedOut = tolerantly(() => this.#follow(new CborReader(block), 0, 0, arrive))
    return fannedOut ? found.flat() : found.at(0)
  }

  /** Lets `arrive` read each item at the path, and tells whether the way led through a whole array. */
  #follow(reader: CborReader, step: number, arrays: number, arrive: Arrive): boolean {
    if (step === this.#names.length) {
      arrive(reader)
      return false
    }
    const start = reader.position
    const major = reader.head()
    if (major === MAP) return this.#followMap(reader, step, arrays, arrive)
    if (major === ARRAY && arrays < LIMITS.nesting) return this.#followArray(reader, step, arrays, arrive)

    reader.position = start
    // A link and bytes have one field in JSON, and none in CBOR.
    const name = this.#names[step]
    const isJsonField = (major === TAG && name === '$link') || (major === BYTES && name === '$bytes')
    if (isJsonField && step === this.#names.length - 1) arrive(reader, name)
    else reader.skip()
    return false
  }

  #followMap(reader: CborReader, step: number, arrays: number, arrive: Arrive): boolean {
    let fannedOut = false
    for (let left = reader.argument; left > 0; left--) {
      const length = reader.expect(TEXT, 'a field name')
      if (!spells(reader.bytes, reader.take(length), length, this.#names[step])) {
        reader.skip()
        continue
      }
      fannedOut = this.#follow(reader, step + 1, arrays, arrive)
      // Outside arrays, nothing after the field matters.
      if (arrays === 0) break
    }
    return fannedOut
  }

  #followArray(reader: CborReader, step: number, arrays: number, arrive: Arrive): boolean {
    const count = reader.argument
    const index = this.#indexes[step]
    let fannedOut = index < 0
    for (let i = 0; i < count; i++) {
      if (index < 0) this.#follow(reader, step, arrays + 1, arrive)
      else if (index === i) fannedOut = this.#follow(reader, step + 1, arrays + 1, arrive)
      else reader.skip()
    }
    return fannedOut
  }
}

/** Reads the item at the end of a path. `unwrap` is the `$link` or `$bytes` by which the path ended. */
type Arrive = (reader: CborReader, unwrap?: string) => void

function readScalars(reader: CborReader, found: Scalar[]): void {
  const { bytes } = reader
  for (let left = 1; left > 0; left--) {
    const start = reader.position
    const major = reader.head()
    const { argument } = reader
    if (major === TEXT) found.push(bytes.toString('utf8', reader.take(argument), reader.position))
    else if (major === ARRAY && argument > 0) left += argument
    else if (major === UINT) found.push(argument)
    else if (major === NEGATIVE) found.push(-1 - argument)
    else if (major === TAG) found.push(formatCid(bytes.subarray(reader.link(), reader.position)))
    else if (major === MAP || major === ARRAY || major === BYTES) {
      reader.position = start
      reader.skip()
      found.push(undefined)
    } else found.push(simpleValue(bytes, start))
  }
}

function readValue(reader: CborReader): Json | undefined {
  const start = reader.position
  reader.skip()
  return decodeLoosely(Buffer.concat([WRAPPER, reader.bytes.subarray(start, reader.position)]))?.['']
}

/** Whether a string in the record, other than the name of a field, contains `text`. */
export function containsText(block: Buffer, text: Buffer): boolean {
  let hit = block.indexOf(text)
  if (hit < 0) return false
  return someText(block, (start, end) => {
    if (hit >= 0 && hit < start) hit = block.indexOf(text, start)
    return hit >= 0 && hit + text.length <= end
  })
}

/** The same for a pattern without anchors. Most records fail as a whole, which saves the walk. */
export function matchesText(block: Buffer, pattern: RegExp): boolean {
  if (!pattern.test(block.toString())) return false
  return someText(block, (start, end) => pattern.test(block.toString('utf8', start, end)))
}

function someText(block: Buffer, test: (start: number, end: number) => boolean): boolean {
  const reader = new CborReader(block)
  const search = (): boolean => {
    // Items left in each open container. A map's count is negative, and even before a name.
    for (const open = [1]; open.length > 0;) {
      const left = open.pop()!
      if (Math.abs(left) > 1) open.push(left - Math.sign(left))
      const major = reader.head()
      if (major === TEXT || major === BYTES) {
        const start = reader.take(reader.argument)
        const isName = left < 0 && left % 2 === 0
        if (major === TEXT && !isName && test(start, reader.position)) return true
      } else if (major === TAG) open.push(1)
      else if (major === ARRAY && reader.argument > 0) open.push(reader.argument)
      else if (major === MAP && reader.argument > 0) open.push(-2 * reader.argument)
    }
    return false
  }
  return tolerantly(search) ?? false
}

/** A record that is not CBOR has no fields to find, and must not stop a search. */
function tolerantly<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (error instanceof Malformed) return undefined
    throw error
  }
}
