import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { firstFew } from '../../base/wording.js'
import { ByteWriter } from './byte-writer.js'
import { ARRAY, BYTES, FALSE, FLOAT, LINK_TAG, MAP, NEGATIVE, NULL, TAG, TEXT, TRUE, UINT } from './cbor.js'
import { parseCid } from '../cid.js'

export type Fields = Record<string, unknown>

export function isObject(value: unknown): value is Fields {
  if (typeof value !== 'object' || value === null) return false
  const prototype: unknown = Object.getPrototypeOf(value)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

export interface Encoded {
  /** Meaningful only when nothing is `unstorable`. */
  bytes: Buffer
  /** What DAG-CBOR cannot hold exactly, each with its field. */
  unstorable: string[]
  /** What can be stored but is outside the atproto data model. */
  invalid: string[]
}

/** Turns a record in atproto JSON into DAG-CBOR, and collects everything that is wrong with it. */
export function examine(record: unknown): Encoded {
  const encoder = new Encoder()
  if (!isObject(record) || '$link' in record || '$bytes' in record) {
    encoder.unstorable.push(
      isObject(record)
        ? 'a record cannot have $link or $bytes at its top'
        : 'a record must be an object, like {"text":"hi"}',
    )
  } else {
    encoder.value(record)
  }
  checkRoom(0)
  return { bytes: Buffer.from(out.view()), unstorable: encoder.unstorable, invalid: encoder.invalid }
}

/** Stores a record exactly, or throws. */
export function encodeRecord(record: unknown): Buffer {
  const { bytes, unstorable } = examine(record)
  if (unstorable.length > 0) throw new RepobaseError('invalid_record', firstFew(unstorable, undefined, '; '))
  return bytes
}

export function readBase64(text: unknown): Buffer | undefined {
  // Node itself would pass over any character that is not base64.
  const valid =
    typeof text === 'string' && /^[A-Za-z\d+/]*={0,2}$/.test(text) && text.replace(/=+$/, '').length % 4 !== 1
  return valid ? Buffer.from(text, 'base64') : undefined
}

const out = new ByteWriter()

const SHORT_TEXT = 100

/** Nobody reads more, and a record can have millions. */
const MOST_PROBLEMS = 1000

/** Refuses a record as soon as it cannot fit, with at least `more` bytes to come. */
function checkRoom(more: number): void {
  checkSize('the record', out.length + more, LIMITS.blockBytes)
}

class Encoder {
  readonly unstorable: string[] = []
  readonly invalid: string[] = []
  readonly #path: (string | number)[] = []

  constructor() {
    out.length = 0
  }

  value(value: unknown): void {
    if (typeof value === 'string') this.#text(value)
    else if (typeof value === 'number') this.#number(value)
    else if (typeof value === 'boolean') out.byte(value ? TRUE : FALSE)
    else if (value === null) out.byte(NULL)
    else if (value instanceof Uint8Array) this.#bytes(value)
    else if (isObject(value) && '$link' in value) this.#link(value)
    else if (isObject(value) && '$bytes' in value) this.#base64(value)
    else if (this.#path.length >= LIMITS.nesting) {
      // A cycle ends here too. Going on to its siblings would take exponential time.
      throw new RepobaseError('limit', `${this.#path[0]} is nested more than ${LIMITS.nesting} deep`)
    } else if (Array.isArray(value)) this.#array(value)
    else if (isObject(value)) this.#object(value)
    else this.#note(this.unstorable, 'is not a JSON value')
  }

  #note(list: string[], problem: string): void {
    if (list.length < MOST_PROBLEMS) list.push(`${this.#path.join('.') || 'the record'} ${problem}`)
  }

  #child(step: string | number, value: unknown): void {
    this.#path.push(step)
    this.value(value)
    this.#path.pop()
    checkRoom(0)
  }

  #text(text: string): void {
    // Most text is short and plain, and then needs no call into Node.
    if (text.length < SHORT_TEXT) {
      const start = out.length
      out.head(TEXT, text.length)
      if (out.plain(text)) return
      out.length = start
    }
    if (!text.isWellFormed()) this.#note(this.unstorable, 'has half of a surrogate pair (remove it)')
    const length = Buffer.byteLength(text)
    checkRoom(length)
    out.head(TEXT, length)
    out.text(text)
  }

  #number(number: number): void {
    if (Number.isSafeInteger(number)) {
      return out.head(number < 0 ? NEGATIVE : UINT, number < 0 ? -1 - number : number)
    }
    if (!Number.isFinite(number) || Number.isInteger(number)) {
      return this.#note(this.unstorable, 'is a number beyond 2^53 (write it as a string)')
    }
    this.#note(this.invalid, `is a float (write "${number}", or use an integer)`)
    out.byte(FLOAT)
    out.length = out.reserve(8).writeDoubleBE(number, out.length)
  }

  #bytes(bytes: Uint8Array): void {
    checkRoom(bytes.length)
    out.head(BYTES, bytes.length)
    out.append(bytes)
  }

  #base64(value: Fields): void {
    const bytes = readBase64(value.$bytes)
    if (bytes && Object.keys(value).length === 1) this.#bytes(bytes)
    else this.#note(this.unstorable, 'must be {"$bytes":"<base64>"} and nothing more')
  }

  #link(value: Fields): void {
    const cid = typeof value.$link === 'string' && Object.keys(value).length === 1 && parseCid(value.$link)
    if (!cid) return this.#note(this.unstorable, 'must be {"$link":"<CID>"} and nothing more')
    out.head(TAG, LINK_TAG)
    out.head(BYTES, cid.length + 1)
    out.byte(0)
    out.append(cid)
  }

  #array(array: unknown[]): void {
    checkRoom(array.length)
    out.head(ARRAY, array.length)
    for (let i = 0; i < array.length; i++) this.#child(i, array[i])
  }

  #object(object: Fields): void {
    const { $type, ref, mimeType, size } = object
    if ($type !== undefined && (typeof $type !== 'string' || $type === '')) {
      this.#note(this.invalid, 'has a $type that is not a name')
    } else if (
      $type === 'blob' &&
      !(isObject(ref) && ref.$link && typeof mimeType === 'string' && Number.isInteger(size))
    ) {
      this.#note(this.invalid, 'is a blob, and needs a ref link, a mimeType and an integer size')
    }
    const names = Object.keys(object).filter((name) => object[name] !== undefined)
    if (!isInOrder(names)) names.sort(compareNames)
    out.head(MAP, names.length)
    for (const name of names) {
      this.#text(name)
      this.#child(name, object[name])
    }
  }
}

/** DAG-CBOR orders fields by the length of their names in UTF-8, and then by their bytes. */
function compareNames(a: string, b: string): number {
  return lengthInUtf8(a) - lengthInUtf8(b) || compareKeys(a, b)
}

function lengthInUtf8(name: string): number {
  for (let i = 0; i < name.length; i++) if (name.charCodeAt(i) > 0x7f) return Buffer.byteLength(name)
  return name.length
}

/** JSON that was made from DAG-CBOR is, and a sort has a cost even then. */
function isInOrder(names: string[]): boolean {
  for (let i = 1; i < names.length; i++) if (compareNames(names[i - 1], names[i]) > 0) return false
  return true
}
