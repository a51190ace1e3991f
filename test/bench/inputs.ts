// The files that are timed. They are made when first asked for, and kept between runs if BENCH_DATA names a folder.
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { inPages } from '../../src/base/pages.js'
import { cidOf } from '../../src/index.js'
import { formatTid } from '../../src/atproto/tid.js'
import { blocksOf, DID, rev } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { cli, file, OUTPUT, run } from './measure.js'
import { generate, tenApart, writeCar } from './repos.js'

const folder = process.env.BENCH_DATA ?? file('inputs')
mkdirSync(folder, { recursive: true })

export async function input(name, make) {
  const path = join(folder, name.replaceAll(' ', '-'))
  if (existsSync(path)) return path
  const draft = `${path}.${process.pid}`
  await make(draft)
  renameSync(draft, path)
  return path
}

export const car = (count, shape = 'bluesky') =>
  input(`${shape}-${count}.car`, (path) => writeCar(path, generate(count, shape)))

/** A later commit of `car(count)`, in which ten records differ. */
export const newerCar = (count, shape = 'bluesky') =>
  input(`${shape}-${count}-newer.car`, (path) => writeCar(path, tenApart(generate(count, shape)), 2))

/** With its blocks in the order of the tree. */
export const orderedCar = (count) =>
  input(`bluesky-${count}-ordered.car`, async (path) =>
    run(cli('export', path, '--as', 'car', '--db', await store(count))),
  )

/** Only to be read. Stores are made anew by each run, as they depend on the build that is timed. */
export async function store(count, shape = 'bluesky') {
  const path = file(`${shape}-${count}.db`)
  if (!existsSync(path)) await run(cli('import', await car(count, shape), '--db', path))
  return path
}

/** The rows of `list`. */
export const rows = (count) =>
  input(`bluesky-${count}.ndjson`, async (path) => {
    await run(cli('list', '--format', 'ndjson', '--db', await car(count)))
    copyFileSync(OUTPUT, path)
  })

/** Writes a line for each of those rows, in no order. */
async function writeShuffled(path, count, lineOf) {
  const lines = readFileSync(await rows(count), 'utf8')
    .trimEnd()
    .split('\n')
  for (const page of inPages(seeded(count).shuffle(lines.map(lineOf)))) {
    writeFileSync(path, `${page.join('\n')}\n`, { flag: 'a' })
  }
}

export const shuffledRows = (count) =>
  input(`bluesky-${count}-shuffled.ndjson`, (path) => writeShuffled(path, count, (row) => row))

/** Jetstream's events of one account. */
export const events = (count) =>
  input(`bluesky-${count}-events.ndjson`, (path) =>
    writeShuffled(path, count, (row, number) => {
      const time = 1.7e15 + number * 1000
      const commit = { rev: formatTid(time, 7), operation: 'create', ...JSON.parse(row) }
      return JSON.stringify({ did: DID, time_us: time, kind: 'commit', commit })
    }),
  )

/** The two tables of a PDS's store.sqlite that hold a repo, with the reference PDS's columns. */
export const pdsStore = (count) =>
  input(`bluesky-${count}.sqlite`, async (path) => {
    const { commit, nodes, leaves } = await blocksOf(generate(count))
    const db = new Database(path)
    db.exec(`
      PRAGMA cache_size = -500000;
      CREATE TABLE repo_root (did varchar primary key, cid varchar not null, rev varchar not null);
      CREATE TABLE repo_block (
        cid varchar primary key, repoRev varchar not null, size integer not null, content blob not null
      )`)
    db.prepare('INSERT INTO repo_root VALUES (?, ?, ?)').run(DID, cidOf(commit), rev(1))
    const insert = db.prepare('INSERT OR IGNORE INTO repo_block VALUES (?, ?, ?, ?)')
    db.transaction(() => {
      for (const block of seeded(1).shuffle([commit, ...nodes, ...leaves])) {
        insert.run(cidOf(block), rev(1), block.length, block)
      }
    })()
    db.close()
  })
