// One seeded history of three replicas and a server, checked after every step against what the server really held.
import assert from 'node:assert/strict'
import {
  cidOf,
  compact,
  decodeRecord,
  encodeRecord,
  exportSource,
  importSource,
  isProven,
  merge,
  openKv,
  openSnapshot,
  pendingEdits,
  RepoBase,
  undo,
} from '../../../src/index.js'
import { pushTo } from '../../../src/pds/push/push.js'
import { heldBy, sync } from '../../../src/pds/sync.js'
import { upstreamCid, withoutScratch } from '../../../src/repo/entry.js'
import { knownAt } from '../../../src/repo/source.js'
import { importInto } from '../../../src/repo/upstream/import.js'
import { DID, note } from '../../support/cars.js'
import { keysOnLayers } from '../../support/layers.js'
import { ModelServer } from '../../support/model-server.js'
import { seeded } from '../../support/random.js'

const KEYS = keysOnLayers([0, 4, 1, 3])
const cidOrNone = (bytes) => (bytes ? cidOf(bytes) : 'none')

/** What a replica holds for good at each key. */
function look(repo) {
  return repo.read(async (view) => {
    const stored = await view.get(KEYS)
    const keys = KEYS.map((key) => {
      const entry = withoutScratch(stored.find((entry) => entry.key === key))
      const cid = cidOrNone(entry?.bytes)
      const base = entry?.facts.base ?? null
      const known = knownAt(view.head, key, entry)
      return {
        key,
        entry,
        cid,
        base,
        known,
        edit: entry?.facts.edit ?? 0,
        isEdit: base !== null && base !== cid,
      }
    })
    const proven = await isProven(view)
    assert.equal(proven, await isProven(view, true), 'the outline is right')
    return { head: view.head, keys, proven }
  })
}

async function asNdjson(repo) {
  const pieces = []
  await exportSource(repo, (piece) => pieces.push(Buffer.from(piece)))
  return openSnapshot(Buffer.concat(pieces), { from: 'ndjson' })
}

export class History {
  trace = []
  /** `key cid` of everything that a user wrote. */
  deeds = new Set()
  texts = 0

  constructor(seed) {
    this.random = seeded(seed)
    let now = 1.7e12
    this.clock = Object.assign(() => now, { advance: (step) => (now += step) })
    this.server = new ModelServer(this.clock)
  }

  /** Mostly new, and sometimes the twin of an earlier one. */
  newRecord() {
    return note(`text ${this.random.chance(0.2) ? this.random.below(this.texts) : this.texts++}`)
  }

  async run(steps = 20) {
    const { random, server } = this
    await server.commit(KEYS.filter(() => random.chance(0.6)).map((key) => [key, this.newRecord()]))
    this.replicas = []
    for (const skew of [0, random.pick([0, 15, 1e6]), random.pick([0, -15, -1e6])]) {
      const kv = await openKv(':memory:', { clock: () => this.clock() + skew, sweepInterval: 0 })
      const repo = new RepoBase(kv, { did: DID })
      this.replicas.push({ repo, name: `replica ${this.replicas.length}`, state: await look(repo) })
    }
    for (let step = 0; step < steps; step++) {
      this.clock.advance(random.below(4))
      await this.step(random.pick(this.replicas), random.pick(ACTIONS))
    }
    await this.meetAll()
  }

  async step(replica, action, ...rest) {
    const before = replica.state
    this.trace.push(`${replica.name}: ${action}`)
    const how = await this[action](replica.repo, ...rest).catch((error) => {
      if (!['conflict', 'not_found'].includes(error.code)) throw error
      this.trace.push(`  refused: ${error.message}`)
      return { refused: true }
    })
    if (action === 'elsewhere') return
    const after = (replica.state = await look(replica.repo))
    this.trace.push(after)
    this.checkTruth(after)
    if (how?.byUser) {
      for (const [at, { key, cid }] of after.keys.entries()) {
        if (how.key === key || cid !== before.keys[at].cid) this.deeds.add(`${key} ${cid}`)
      }
    } else after.keys.forEach((now, at) => this.checkChange(before.keys[at], now, action, how ?? {}))
    if (action === 'pull' && !how?.refused) {
      assert(after.proven && after.head.rev === this.server.latest.rev, 'a pull proves')
    }
  }

  /** Whatever a replica takes for the upstream as of some rev, the server held at that rev. */
  checkTruth({ head, keys, proven }) {
    for (const { key, entry, cid, base, known } of keys) {
      if (base === null && known) {
        assert.equal(cid, cidOrNone(this.server.at(known, key)), `${key} as of ${known}`)
      }
      if (proven) {
        assert.equal(upstreamCid(entry), cidOrNone(this.server.at(head.rev, key)), `${key} is proven`)
      }
    }
  }

  checkChange(was, now, action, { prefer }) {
    if (was.base === null && now.base === null) assert(now.known >= was.known, `${now.key} went back in time`)
    const revives = was.cid === 'none' && now.cid !== 'none'
    if (action === 'merge') {
      const isContested = was.base !== null || now.base !== null
      if (isContested && was.cid !== now.cid) {
        assert(now.edit >= was.edit, `${now.key} lost to an earlier edit`)
      }
    } else if (prefer !== 'theirs') {
      assert(!was.isEdit || now.cid === was.cid, `the edit of ${now.key} was lost`)
      assert(!(revives && was.base !== null), `the delete of ${now.key} was lost`)
      assert(was.base !== null || !now.isEdit, `news of ${now.key} became an edit`)
    }
  }

  async meetAll() {
    // A stale copy can go once round before it meets the absence that outranks it, and its tombstone once more.
    for (const [to, from] of Array(4).fill(['01', '12', '20']).flat()) {
      await this.step(this.replicas[to], 'merge', this.replicas[from].repo)
    }
    const [first, ...others] = this.replicas.map(({ state }) =>
      state.keys.map(({ cid, isEdit }) => [cid, isEdit]),
    )
    for (const other of others) assert.deepEqual(other, first, 'replicas that have all met agree')

    const replica = this.random.pick(this.replicas)
    await this.step(replica, 'pull', 'ours')
    await this.step(replica, 'push')
    assert.equal(await replica.repo.read((view) => isProven(view, true)), true)
    const { data, reused } = await exportSource(replica.repo, () => undefined, { as: 'car' })
    assert.deepEqual([data, reused], [this.server.latest.commit.data, true], "the export is the server's")
    for (const [key, record] of this.server.received) {
      assert(
        this.deeds.has(`${key} ${cidOrNone(record && encodeRecord(record))}`),
        `no user wrote that to ${key}`,
      )
    }
  }

  async put(repo, options) {
    const key = this.random.pick(KEYS)
    await repo.putRecord(...key.split('/'), this.newRecord(), options)
    return { byUser: true, key }
  }

  scratch(repo) {
    return this.put(repo, { ttl: 1 + this.random.below(12) })
  }

  async delete(repo) {
    const key = this.random.pick(KEYS)
    await repo.deleteRecord(...key.split('/'))
    return { byUser: true, key }
  }

  async undo(repo) {
    await undo(repo)
    return { byUser: true }
  }

  async compact(repo) {
    await compact(repo)
  }

  /** Another client writes to the server. */
  async elsewhere() {
    const key = this.random.pick(KEYS)
    const earlier = this.random.pick(this.server.states).records.get(key)
    const record = this.random.pick([null, null, this.newRecord(), earlier ? decodeRecord(earlier) : null])
    await this.server.commit([[key, record]])
  }

  side() {
    return this.random.pick([undefined, undefined, 'ours', 'theirs'])
  }

  async pull(repo, prefer = this.side()) {
    await sync(this.server, await repo.read(heldBy), false, async (download) => {
      if (download) await repo.change({}, (set) => importInto(set, download, { prefer }, { kind: 'import' }))
    })
    return { prefer }
  }

  async push(repo) {
    const edits = []
    await repo.read(async (view) => {
      for await (const page of pendingEdits(view)) edits.push(...page.filter(({ entry }) => !entry.expiresAt))
    })
    if (edits.length > 0) await pushTo(this.server, repo, edits, {})
  }

  async import(repo, source, prefer = this.side()) {
    await importSource(repo, source ?? (await this.server.snapshot(this.random.pick(this.server.states))), {
      prefer,
    })
    return { prefer }
  }

  async salvage(repo) {
    const state = this.random.pick(this.server.states)
    const keep = ({ bytes }) => bytes === state.commit.bytes || this.random.chance(0.8)
    return this.import(repo, await this.server.snapshot(state, keep, { salvage: true }))
  }

  async events(repo) {
    const events = this.random.shuffle(this.server.events.filter(() => this.random.chance(0.5)))
    const text = events.map((event) => JSON.stringify(event)).join('\n')
    return this.import(repo, await openSnapshot(Buffer.from(text), { from: 'jetstream' }))
  }

  async merge(repo, other) {
    const source = other ?? this.random.pick(this.replicas).repo
    await merge(repo, !other && this.random.chance(0.3) ? await asNdjson(source) : source)
  }

  /** The steps, and the state after each, for a failure's message. */
  describe() {
    const short = (text) => (text ? text.slice(-5) : '-')
    const line = (item) =>
      typeof item === 'string'
        ? item
        : `    rev ${short(item.head.rev)} floor ${short(item.head.floor)} ${item.proven ? 'proven' : ''} | ${item.keys
            .map(({ entry, cid, base, edit }) =>
              entry
                ? `${short(cid)} base ${short(base)} edit ${edit && edit - 1.7e12} seen ${short(entry.facts.seen)}`
                : 'absent',
            )
            .join(' | ')}`
    const states = this.server.states.map(
      ({ rev, records }) =>
        `server ${short(rev)}: ${KEYS.map((key) => short(cidOrNone(records.get(key)))).join(' ')}`,
    )
    return [...states, ...this.trace.map(line)].join('\n')
  }
}

const ACTIONS = Object.entries({
  put: 3,
  delete: 3,
  scratch: 1,
  undo: 2,
  compact: 0.3,
  elsewhere: 4,
  pull: 3,
  push: 2,
  import: 1,
  salvage: 1,
  events: 2,
  merge: 5,
}).flatMap(([action, weight]) => Array(weight * 10).fill(action))
