import { CborReader, Malformed } from '../../atproto/value/cbor.js'
import { decodeLoosely } from '../../atproto/value/decode.js'
import type { Fields } from '../../atproto/value/encode.js'
import { LIMITS } from '../../base/limits.js'
import { grouped } from '../../base/wording.js'
import { type Input, withRest } from '../files/input.js'

/** A frame's two values in atproto JSON, or why they cannot be read. `offset` counts from the start of the input. */
export type Frame = { offset: number } & ({ header: Fields; body: Fields } | { problem: string })

/** How the header of every frame but an error starts: two fields, of which the first is `t`. */
const HEADER_START = Buffer.from('a26174', 'hex')

/** The frames of an input of any size, a chunk at a time. After a broken one it looks for the next. */
export async function* streamFrames(input: Input): AsyncGenerator<Iterable<Frame>> {
  const splitter = new FrameSplitter()
  for await (const { bytes, isLast } of withRest(input, () => splitter.rest, LIMITS.frameBytes)) {
    yield splitter.split(bytes, isLast)
  }
}

class FrameSplitter {
  rest: Buffer = Buffer.alloc(0)
  #offset = 0
  #isLost = false
  /** Bytes gone through in vain. A file of false starts would otherwise take quadratic time. */
  #wasted = 0
  #hasGivenUp = false;

  *split(bytes: Buffer, isLast: boolean): Generator<Frame> {
    let start = this.#nextStart(bytes, 0)
    while (start < bytes.length && !this.#isLost) {
      const offset = this.#offset + start
      const reader = new CborReader(bytes, start, Math.min(bytes.length, start + LIMITS.frameBytes))
      const frame = readFrame(reader)
      if (typeof frame !== 'string') {
        yield { offset, ...frame }
        start = reader.position
      } else if (!isLast && bytes.length - start < LIMITS.frameBytes) break
      else {
        this.#wasted += reader.position - start
        this.#hasGivenUp = this.#wasted > 8 * LIMITS.frameBytes + offset
        this.#isLost = true
        yield { offset, problem: this.#hasGivenUp ? `${frame}, and nothing after it was read` : frame }
        start++
      }
      start = this.#nextStart(bytes, start)
    }
    this.#offset += start
    this.rest = bytes.subarray(start)
  }

  #nextStart(bytes: Buffer, from: number): number {
    if (this.#hasGivenUp) return bytes.length
    if (this.#isLost) {
      const found = bytes.indexOf(HEADER_START, from)
      this.#isLost = found < 0
      return found < 0 ? Math.max(from, bytes.length - HEADER_START.length) : found
    }
    // Some programs end each message with a line break.
    let start = from
    while (bytes[start] === 0x0a || bytes[start] === 0x0d) start++
    return start
  }
}

/** The frame, or what is wrong with it. */
function readFrame(reader: CborReader): { header: Fields; body: Fields } | string {
  const { bytes, position: start, end } = reader
  const nextValue = (): Fields | undefined => {
    const from = reader.position
    reader.skip()
    return decodeLoosely(bytes.subarray(from, reader.position))
  }
  try {
    const header = nextValue()
    const isHeader = header?.op === -1 || (header?.op === 1 && typeof header.t === 'string')
    if (!header || !isHeader) return 'no frame starts here'
    const body = nextValue()
    return body ? { header, body } : 'the body of the frame is not DAG-CBOR'
  } catch (error) {
    if (!(error instanceof Malformed)) throw error
    if (end - start < LIMITS.frameBytes) return 'the frame is cut short or broken'
    return `the frame is broken, or larger than the limit of ${grouped(LIMITS.frameBytes)} bytes`
  }
}
