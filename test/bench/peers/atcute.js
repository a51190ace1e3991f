// What a careful user would write on @atcute/repo for each job.
import { readdirSync, readFileSync, writeSync } from 'node:fs'
import { fromUint8Array } from '@atcute/repo'

const [job, path, ...args] = process.argv.slice(2)
const walk = (file) => fromUint8Array(readFileSync(file))

function print(test) {
  let text = ''
  for (const entry of walk(path)) {
    if (!test(entry)) continue
    const { collection, rkey, cid, record } = entry
    text += `${JSON.stringify({ collection, rkey, cid: cid.$link, record })}\n`
    if (text.length < 65536) continue
    writeSync(1, text)
    text = ''
  }
  writeSync(1, text)
}

const contains = (value, text) =>
  typeof value === 'string'
    ? value.includes(text)
    : typeof value === 'object' &&
      value !== null &&
      Object.values(value).some((inner) => contains(inner, text))

const jobs = {
  walk() {
    let count = 0
    for (const entry of walk(path)) if (entry) count++
    console.log(count)
  },
  walkFolder() {
    let count = 0
    for (const name of readdirSync(path)) for (const entry of walk(`${path}/${name}`)) if (entry) count++
    console.log(count)
  },
  list: () => print(() => true),
  where: () => print((entry) => entry.record.langs?.includes(args[0])),
  grep: () => print((entry) => contains(entry.record, args[0])),
  get: () => print(({ collection, rkey }) => `${collection}/${rkey}` === args[0]),
  diff() {
    const old = new Map()
    for (const { collection, rkey, cid } of walk(path)) old.set(`${collection}/${rkey}`, cid.$link)
    for (const { collection, rkey, cid } of walk(args[0])) {
      const key = `${collection}/${rkey}`
      if (old.get(key) !== cid.$link) console.log(key)
      old.delete(key)
    }
    for (const key of old.keys()) console.log(key)
  },
  async import() {
    const db = new (await import('better-sqlite3')).default(args[0])
    db.exec(
      'PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE records (key TEXT PRIMARY KEY, cid TEXT, json TEXT)',
    )
    const insert = db.prepare('INSERT INTO records VALUES (?, ?, ?)')
    db.transaction(() => {
      for (const { collection, rkey, cid, record } of walk(path)) {
        insert.run(`${collection}/${rkey}`, cid.$link, JSON.stringify(record))
      }
    })()
    db.close()
  },
}
await jobs[job]()
