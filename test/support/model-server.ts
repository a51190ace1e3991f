import { signCommit } from '../../src/atproto/commit.js'
import { cidOf, digestOf } from '../../src/atproto/cid.js'
import { MstBuilder } from '../../src/atproto/mst/builder.js'
import { formatTid } from '../../src/atproto/tid.js'
import { encodeRecord } from '../../src/atproto/value/encode.js'
import { bytesInMemory } from '../../src/base/byte-source.js'
import { openCar } from '../../src/formats/car/open.js'
import { Network } from '../../src/pds/http.js'
import { DID, pack } from './cars.js'

const noSigner = { sign: async () => new Uint8Array(64) }

/** An account's server, in memory. It remembers every state that it has had, and stands in for a `Remote`. */
export class ModelServer {
  /** `{rev, records, commit, blocks}`, oldest first. `blocks` has the rev since which each block has been held. */
  states = []
  events = []
  /** Every write that a push made. */
  received = []
  account = { did: DID }
  server = 'https://pds.test'
  network = new Network({ sleep: async () => undefined })

  constructor(clock) {
    this.clock = clock
  }

  get latest() {
    return this.states.at(-1)
  }

  /** The bytes at a key as of a rev, or null. */
  at(rev, key) {
    return this.states.findLast((state) => state.rev <= rev)?.records.get(key) ?? null
  }

  /** Each write is `[key, record or null]`. */
  async commit(writes) {
    const rev = formatTid(this.clock.advance(1) * 1000, 0)
    const records = new Map(this.latest?.records)
    for (const [key, record] of writes) {
      if (record) records.set(key, encodeRecord(record))
      else if (!records.delete(key)) continue
      const [collection, rkey] = key.split('/')
      const operation = record ? 'update' : 'delete'
      this.events.push({ did: DID, kind: 'commit', commit: { rev, operation, collection, rkey, record } })
    }
    const contents = [...records.values()]
    const tree = new MstBuilder((_, bytes) => contents.push(bytes))
    for (const key of [...records.keys()].sort()) tree.add(key, digestOf(records.get(key)))
    const commit = await signCommit(DID, tree.finish(), rev, noSigner)
    const blocks = new Map()
    for (const bytes of [commit.bytes, ...contents]) {
      blocks.set(cidOf(bytes), this.latest?.blocks.get(cidOf(bytes)) ?? { bytes, rev })
    }
    this.states.push({ rev, records, commit, blocks })
  }

  snapshot({ commit, blocks }, keep = () => true, options = {}) {
    const kept = [...blocks.values()].filter(keep).map(({ bytes }) => bytes)
    return openCar('the snapshot', bytesInMemory(pack(commit.bytes, kept)), options)
  }

  latestCommit = async () => this.latest.commit
  download = ({ since = '' }) => this.snapshot(this.latest, ({ rev }) => rev > since)
  record = async (key) => this.latest.records.get(key)
  logIn = async () => this

  async post(_, body) {
    const writes = JSON.parse(body).writes.map(({ $type, collection, rkey, value }) => {
      const key = `${collection}/${rkey}`
      if (this.latest.records.has(key) === $type.endsWith('create')) throw new Error(`${$type} of ${key}`)
      return [key, value ?? null]
    })
    this.received.push(...writes)
    await this.commit(writes)
    const { cid, rev } = this.latest.commit
    return { headers: new Headers(), body: Buffer.from(JSON.stringify({ commit: { cid, rev } })) }
  }
}
