import { resolve } from 'node:path'
import { binaryCid, Block, type BlockStore } from '../../atproto/car/blocks.js'
import { MemoryBlocks } from '../../atproto/car/indexed-blocks.js'
import type { Car } from '../../atproto/car/reader.js'
import { digestAt, parseCid } from '../../atproto/cid.js'
import { sliceOf, WHOLE_BYTES } from '../../base/byte-source.js'
import { RepobaseError } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { asStoreError, Connection, patiently } from '../../kv/drivers/sqlite/connection.js'
import { CarSource } from '../car/source.js'
import type { Input } from '../files/input.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'

export async function read({ name, path }: Input, options: ReadOptions): Promise<Snapshot> {
  return CarSource.open(name, 'pds', await readPdsStore(path!), options)
}

/**
 * The blocks in a PDS's own `store.sqlite`, which is only read, in one transaction: the PDS may be running.
 * A small table is copied. A large one is read in place, and the transaction lasts until `close`.
 */
function readPdsStore(path: string): Promise<Car> {
  return patiently(path, () => {
    const connection = Connection.forReading(resolve(path))
    let car: Car | undefined
    try {
      return (car = connection.consistently(() => readTable(connection, path)))
    } finally {
      if (!car?.close) connection.db.close()
    }
  })
}

function readTable(connection: Connection, path: string): Car {
  connection.run('BEGIN')
  const root = rootOf(connection, path)
  const [bytes] = connection
    .statement<[number]>('SELECT page_count * page_size FROM pragma_page_count, pragma_page_size')
    .get()!
  if (bytes <= WHOLE_BYTES) return { root, blocks: copyBlocks(connection), foreign: 0 }
  return { root, blocks: new BlockTable(connection, path), foreign: 0, close: () => connection.db.close() }
}

function rootOf(connection: Connection, path: string): string {
  const tables = connection
    .statement("SELECT 1 FROM sqlite_schema WHERE name IN ('repo_root', 'repo_block')")
    .all()
  const roots = tables.length === 2 ? connection.statement<[string]>('SELECT cid FROM repo_root').all() : []
  if (roots.length === 1 && parseCid(roots[0][0])) return roots[0][0]
  throw new RepobaseError(
    'not_a_store',
    `${path} is a SQLite file, but not a repobase store or one account's store.sqlite`,
  )
}

const CONTENT = "CAST(ifnull(content, '') AS BLOB)"
const CONTENT_BY_ROWID = `SELECT ${CONTENT} FROM repo_block WHERE rowid = ?`
const NO_CONTENT = Buffer.alloc(0)

function copyBlocks(connection: Connection): MemoryBlocks {
  const blocks = new MemoryBlocks()
  const rows = connection.statement<[string, Buffer]>(`SELECT cid, ${CONTENT} FROM repo_block`)
  for (const [text, content] of rows.iterate()) {
    const cid = binaryCid(text)
    checkSize(`the block ${text}`, content.length, LIMITS.blockBytes)
    if (cid) blocks.put(content, digestAt(cid, 0))
  }
  return blocks
}

/** Holds the CIDs, and reads a block's content when it is asked for. */
class BlockTable implements BlockStore {
  readonly size: number
  readonly #connection: Connection
  readonly #path: string
  /** Blocks with no content. */
  readonly #cids: MemoryBlocks
  readonly #rowids: Float64Array

  constructor(connection: Connection, path: string) {
    const [count] = connection.statement<[number]>('SELECT count(*) FROM repo_block').get()!
    this.#connection = connection
    this.#path = path
    this.#cids = new MemoryBlocks(count)
    this.#rowids = new Float64Array(count)
    const rows = connection.statement<[number, string]>('SELECT rowid, cid FROM repo_block ORDER BY rowid')
    for (const [rowid, text] of rows.iterate()) {
      const cid = binaryCid(text)
      if (!cid) continue
      this.#rowids[this.#cids.size] = rowid
      this.#cids.put(NO_CONTENT, digestAt(cid, 0))
    }
    this.size = this.#cids.size
  }

  find(cid: DataView, at: number): number {
    return this.#cids.find(cid, at)
  }

  load(number: number): Block {
    const known = this.#cids.load(number)
    const content = this.#contentAt(this.#rowids[number])
    if (content.length > LIMITS.blockBytes) {
      checkSize(`the block ${known.cid}`, content.length, LIMITS.blockBytes)
    }
    return new Block(sliceOf(Buffer.concat([known.bytes.subarray(known.cidAt, known.start), content])))
  }

  checkUnchanged(): void {
    this.#connection.consistently(() => undefined)
  }

  #contentAt(rowid: number): Buffer {
    try {
      return this.#connection.statement<[Buffer]>(CONTENT_BY_ROWID).get(rowid)![0]
    } catch (error) {
      this.checkUnchanged()
      throw asStoreError(this.#path, error)
    }
  }
}
