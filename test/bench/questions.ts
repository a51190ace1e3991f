import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import * as inputs from './inputs.js'
import {
  cli,
  compare,
  COMPARISON,
  copyStore,
  file,
  OUTPUT,
  peer,
  table,
  time,
  timeBoth,
  weigh,
} from './measure.js'

const POST = 'app.bsky.feed.post'
const BY_LANGUAGE = {
  sql: [
    'sql',
    `select value, count(*) from records, json_each(record, '$.langs')
      where collection = '${POST}' group by 1 order by 2 desc`,
  ],
  'count --by': ['count', POST, '--by', 'langs'],
}

/** Both sides must give the same counts. */
async function race(name) {
  const answers = new Set()
  const languages = () => readFileSync(OUTPUT, 'utf8').match(/^\w.*$/gm)
  const [ours, theirs] = await timeBoth(
    cli(...BY_LANGUAGE[name], '--db', await inputs.store(200_000)),
    peer('languages', await inputs.car(200_000)),
    { after: () => answers.add(languages().sort().join()) },
  )
  assert.equal(answers.size, 1, name)
  compare(`\`${name}\`: posts by language, 200,000 records`, ours, '`@atcute/repo`', theirs)
}

export const questions = table('Questions, from a store', COMPARISON, {
  sql: () => race('sql'),
  count: () => race('count --by'),
  async memory() {
    for (const [name, args] of Object.entries(BY_LANGUAGE)) {
      const store = await inputs.store(1_000_000)
      weigh(`\`${name}\`, 1,000,000 records`, await time(cli(...args, '--db', store), { runs: 3 }))
    }
  },
  async put() {
    const store = file('posts.db')
    copyStore(await inputs.store(200_000), store)
    const post = { text: 'Rain all morning ☔', langs: ['en'], createdAt: '2024-01-31T09:00:00.000Z' }
    const put = cli('put', POST, '3kpwbj5auc225', JSON.stringify(post), '--db', store)
    writeFileSync(file('empty.cjs'), '')
    const [ours, empty] = await timeBoth(put, [file('empty.cjs')], { runs: 41 })
    compare('`put` of a post, with its schema', ours, 'an empty Node script', empty)
  },
})
