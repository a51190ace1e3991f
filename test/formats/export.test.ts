import { once } from 'node:events'
import fs, { chmodSync, existsSync, mkdirSync, readdirSync, statSync, symlinkSync, watch } from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { cidOf, exportSource, openSnapshot, rootOf, walkTree } from '../../src/index.js'
import { digestOf } from '../../src/atproto/cid.js'
import { MstBuilder } from '../../src/atproto/mst/builder.js'
import { carOf, DID, note, NOTE, notes } from '../support/cars.js'
import { sandbox } from '../support/sandbox.js'

async function exported(count = 3) {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(notes(count))))
  await box.ok('export', box.path('out/'), '--as', 'dir')
  return box
}

const filesOf = (box) => readdirSync(box.path(`out/${NOTE}`)).sort()
const hidden = (box) => readdirSync(box.folder).filter((name) => name.startsWith('.'))
const modeOf = (path) => (statSync(path).mode & 0o777).toString(8)

/** Calls `before` ahead of each rename, with its number. */
function onRename(before) {
  const rename = fs.renameSync
  let count = 0
  const spy = vi.spyOn(fs, 'renameSync').mockImplementation((from, to) => {
    before(++count)
    rename(from, to)
  })
  syncBuiltinESMExports()
  const restore = () => {
    spy.mockRestore()
    syncBuiltinESMExports()
  }
  onTestFinished(restore)
  return restore
}

describe('replacing a folder', () => {
  test.for([`${NOTE}/thoughts.txt`, `${NOTE}/mine.json`, `${NOTE}/new.json`, 'drafts/a.json', '.git/HEAD'])(
    'spares %s, which no export wrote',
    async (name) => {
      const box = await exported()
      await box.ok('put', NOTE, 'new', '{}')
      box.write(`out/${name}`, '{"text":"precious"}')
      expect(await box.fails(2, 'export', box.path('out'), '--force')).toContain(name)
      expect(String(box.read(`out/${name}`))).toContain('precious')
    },
  )

  test('spares a link and an empty folder', async () => {
    const box = await exported()
    symlinkSync(box.path('a.car'), box.path(`out/${NOTE}/link.json`))
    mkdirSync(box.path('out/later'))
    expect(await box.fails(2, 'export', box.path('out'), '--force')).toMatch(/link\.json, later/)
  })

  test('removes what the last export wrote, and takes over a file that was imported', async () => {
    const box = await exported()
    box.write(`out/${NOTE}/mine.json`, JSON.stringify(note('mine')))
    await box.ok('import', box.path('out'))
    await box.ok('kv', 'delete', `${NOTE}/n1`, '--force')
    await box.ok('export', box.path('out'), '--force')
    expect([filesOf(box), hidden(box)]).toEqual([['mine.json', 'n0.json', 'n2.json'], []])
  })

  test('without a list of files, goes by the keys that the repo knows', async () => {
    const box = await exported()
    box.write('out/_commit.json', JSON.stringify({ did: DID }))
    await box.ok('delete', NOTE, 'n1')
    await box.ok('put', NOTE, 'n2', '{}')
    const mine = box.write(`out/${NOTE}/mine.json`, '{}')
    expect(await box.fails(2, 'export', box.path('out'), '--force')).toContain('mine.json')
    fs.rmSync(mine)
    await box.ok('export', box.path('out'), '--force')
    expect(filesOf(box)).toEqual(['n0.json', 'n2.json'])
  })

  test("goes by the root in goat's commit", async () => {
    const box = await exported()
    const data = { '/': await rootOf(await openSnapshot(box.path('a.car'))) }
    box.write('out/_commit.json', JSON.stringify({ did: DID, version: 3, data }))
    const args = ['export', box.path('out'), '--force', '--db', box.write('b.car', await carOf(notes(1)))]
    const mine = box.write(`out/${NOTE}/mine.json`, '{}')
    expect(await box.fails(2, ...args)).toContain('mine.json')
    fs.rmSync(mine)
    await box.ok(...args)
    expect(filesOf(box)).toEqual(['n0.json'])
  })

  test.for([1, 2])('leaves the old export in place if rename %i fails', async (failing) => {
    const box = await exported()
    await box.ok('delete', NOTE, 'n1')
    onRename((count) => {
      if (count === failing) throw Object.assign(new Error('EIO: i/o error'), { code: 'EIO' })
    })
    await box.fails(5, 'export', box.path('out'), '--force')
    expect([filesOf(box), hidden(box)]).toEqual([['n0.json', 'n1.json', 'n2.json'], []])
  })
})

test('what is replaced keeps its mode, and its draft is private', async () => {
  const box = await exported()
  const modes = { 'x.ndjson': '600', out: '750', [`out/${NOTE}`]: '700', [`out/${NOTE}/n0.json`]: '640' }
  box.write('x.ndjson', '')
  for (const [name, mode] of Object.entries(modes)) chmodSync(box.path(name), mode)
  const drafts = new Set()
  onRename(() => hidden(box).forEach((name) => drafts.add(modeOf(box.path(name)))))
  for (const name of ['x.ndjson', 'out']) await box.ok('export', box.path(name), '--force')
  for (const [name, mode] of Object.entries(modes)) expect(modeOf(box.path(name)), name).toBe(mode)
  expect([...drafts]).toEqual(['700'])
})

describe('the draft of a killed export', () => {
  test('is removed by a later one, which leaves it while its export lives', async () => {
    const box = sandbox()
    await box.ok('import', box.write('a.car', await carOf(notes(5000))))
    box.write('.out.1-2.tmp', 'precious')
    const watcher = watch(box.folder)
    const { child, done } = box.start(['export', 'out', '--as', 'dir'])
    while (!(await once(watcher, 'change'))[1].endsWith('.tmp'));
    child.kill('SIGSTOP')
    watcher.close()
    await box.ok('export', box.path('b.car'))
    expect(hidden(box)).toHaveLength(2)
    child.kill('SIGKILL')
    await done
    await box.ok('export', box.path('c.car'))
    expect(hidden(box)).toEqual(['.out.1-2.tmp'])
  })

  test('gives back the folder that it had moved aside', async () => {
    const box = await exported()
    const hook = box.write(
      'hook.cjs',
      `const fs = require('fs'), rename = fs.renameSync
      fs.renameSync = (from, to) => {
        rename(from, to)
        if (from.endsWith('/out')) process.kill(process.pid, 'SIGKILL')
      }`,
    )
    await box.start(['export', 'out', '--force'], { env: { ...box.env, NODE_OPTIONS: `-r ${hook}` } }).done
    expect(existsSync(box.path('out'))).toBe(false)
    await box.ok('export', box.path('b.car'))
    expect([filesOf(box).length, hidden(box)]).toEqual([3, []])
  })
})

describe('what a caller is handed stays valid', () => {
  test.for(['car', 'ndjson'])('the pieces of an export as %s', async (as) => {
    const records = Object.keys(notes(1200)).map((key) => [key, note(key.repeat(200))])
    const source = await openSnapshot(await carOf(records))
    const [kept, copied] = [[], []]
    await exportSource(source, (piece) => kept.push(piece) && copied.push(Buffer.from(piece)), { as })
    expect(kept.length).toBeGreaterThan(1)
    expect(Buffer.concat(kept).equals(Buffer.concat(copied))).toBe(true)
  })

  test('the nodes of a tree', () => {
    const nodes = []
    const tree = new MstBuilder((digest, bytes) => nodes.push([digest, bytes]))
    for (const key of Object.keys(notes(50))) tree.add(key, digestOf(key))
    expect(tree.finish()).toBe(cidOf(nodes.at(-1)[1]))
    for (const [digest, bytes] of nodes) expect(digestOf(bytes)).toBe(digest)
  })
})

test.for([0, 1, 700])("the tree built for %i records is the CAR's own, to any depth", async (count) => {
  const car = await openSnapshot(await carOf(notes(count)))
  const plain = { name: 'records', head: car.head, pages: (range) => car.pages(range) }
  const walk = async (source, depth, most) => {
    const items = []
    await walkTree(source, (item) => items.push(item) < most, depth)
    return items
  }
  for (const depth of [0, 1, 2, 3, Infinity]) {
    for (const most of [5, Infinity]) {
      expect(await walk(plain, depth, most)).toEqual(await walk(car, depth, most))
    }
  }
})
