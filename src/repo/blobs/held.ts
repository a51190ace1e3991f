// A blob is a row that gives its size, and its chunks. They are written in one transaction and expire
// together, so a blob with a row is whole.

import { hasCode } from '../../base/errors.js'
import { inPages } from '../../base/pages.js'
import { NO_METADATA } from '../../kv/checks.js'
import type { ReadTransaction, WriteTransaction } from '../../kv/transaction.js'
import type { Entry } from '../../kv/types.js'
import { OWN_PREFIX } from '../keys.js'
import { type BlobContent, checked, CHUNK_BYTES, digestBytes } from './content.js'

const PREFIX = `${OWN_PREFIX}blobs/`
// The rows sort first, so whoever looks for a namespace's first key reads no chunk.
const ROWS = `${PREFIX}held/`
const CHUNKS = `${PREFIX}parts/`

const chunkKey = (cid: string, index: number): string => `${CHUNKS}${cid}/${String(index).padStart(6, '0')}`

export interface HeldBlob {
  cid: string
  size: number
  /** Set for one that a push saved, and that no record names. */
  expiresAt: number | null
}

function heldIn({ key, value, expiresAt }: Entry): HeldBlob {
  const { size } = JSON.parse(value.toString()) as { size: number }
  return { cid: key.slice(ROWS.length), size, expiresAt }
}

/** The blobs of a store, inside a transaction. */
export class HeldBlobs {
  readonly #kv: ReadTransaction

  constructor(kv: ReadTransaction) {
    this.#kv = kv
  }

  async all(): Promise<Map<string, HeldBlob>> {
    const held = new Map<string, HeldBlob>()
    for await (const row of this.#kv.scan({ prefix: ROWS })) {
      const blob = heldIn(row)
      held.set(blob.cid, blob)
    }
    return held
  }

  async find(cids: readonly string[]): Promise<HeldBlob[]> {
    const found: HeldBlob[] = []
    for (const page of inPages(cids)) {
      const rows = await this.#kv.multiGet(page.map((cid) => ROWS + cid))
      found.push(...rows.map(heldIn))
    }
    return found
  }

  /** Throws `damaged` in place of the last chunk if the bytes are wrong. */
  read(blob: HeldBlob): AsyncGenerator<Buffer> {
    return checked(blob.cid, this.unchecked(blob))
  }

  async *unchecked({ cid, size }: HeldBlob): AsyncGenerator<Buffer> {
    for (let index = 0; index * CHUNK_BYTES < size; index++) {
      const chunk = await this.#kv.get(chunkKey(cid, index))
      if (chunk) yield chunk.value
    }
  }

  async isSound(blob: HeldBlob): Promise<boolean> {
    try {
      await digestBytes(this.read(blob))
      return true
    } catch (error) {
      if (hasCode(error, 'damaged')) return false
      throw error
    }
  }
}

export async function writeBlob(
  kv: WriteTransaction,
  content: BlobContent,
  expiresAt: number | null = null,
): Promise<void> {
  const put = (key: string, value: Buffer, contentType: string): Promise<number> =>
    kv.putMany([{ key, value, contentType, metadata: NO_METADATA, expiresAt }])
  const { cid, size } = content
  let index = 0
  for await (const chunk of content.chunks()) {
    // SQLite answers without waiting, and a large blob would keep other downloads from being heard.
    if (index > 0) await new Promise(setImmediate)
    await put(chunkKey(cid, index++), chunk, 'repobase/chunk')
  }
  await put(ROWS + cid, Buffer.from(JSON.stringify({ size })), 'application/json')
}

function outlasts({ expiresAt }: HeldBlob, time: number | null): boolean {
  return (expiresAt ?? Infinity) >= (time ?? Infinity)
}

/** Makes those of these blobs that are held last until `expiresAt` at least, or for good. */
export async function prolongBlobs(
  kv: WriteTransaction,
  cids: readonly string[],
  expiresAt: number | null = null,
): Promise<void> {
  const blobs = new HeldBlobs(kv)
  for (const blob of await blobs.find(cids)) {
    if (outlasts(blob, expiresAt)) continue
    await writeBlob(kv, { ...blob, chunks: () => blobs.unchecked(blob) }, expiresAt)
  }
}

/** Goes by the keys that are there, so a chunk that has lost its row goes too. */
export async function removeBlobsExcept(kv: WriteTransaction, kept: ReadonlySet<string>): Promise<void> {
  const cidIn = (key: string): string => key.slice(PREFIX.length).split('/')[1]
  for await (const page of kv.pages({ prefix: PREFIX })) {
    await kv.deleteMany(page.map(({ key }) => key).filter((key) => !kept.has(cidIn(key))))
  }
}
