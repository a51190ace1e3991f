import { InvalidArgumentError } from 'commander'
import { SqlQuery } from '../../inspect/sql/query.js'
import type { SqlParameters } from '../../inspect/sql/values.js'
import { describeCommand } from '../flags/help.js'
import { type AllFlag, allReposOption } from '../flags/many.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { showSqlRows } from '../output/sql-rows.js'
import type { Define } from '../runtime/context.js'
import { noteWhyEmpty } from '../runtime/query.js'
import { readRepo } from '../runtime/sources.js'

type Flags = SourceFlags & AllFlag & { param?: SqlParameters }

const TABLES = `
  records(did, collection, rkey, uri, cid, created_at, record)
  tombstones(did, collection, rkey, deleted_at)`

const EXAMPLES = [
  `sql "select uri_did(record ->> '$.subject.uri') most_liked, count(*) n from records
    where collection = 'app.bsky.feed.like' group by 1 order by 2 desc limit 10"`,
  `sql "select lower(atom) hashtag, count(*) n from records, json_tree(record, '$.facets')
    where collection = 'app.bsky.feed.post' and key = 'tag' group by 1 order by 2 desc"`,
  `sql "select strftime('%Y', created_at) year, count(*) posts,
    count(record -> 'reply') replies, round(avg(length(record ->> 'text'))) mean_length
    from records where collection = 'app.bsky.feed.post' group by 1"`,
  `sql "select record ->> 'subject' followed_but_never_liked from records
    where collection = 'app.bsky.graph.follow' except select uri_did(record ->> '$.subject.uri')
    from records where collection = 'app.bsky.feed.like'"`,
  `sql -p who=did:web:alice.example "select collection, rkey, record ->> 'text' my_reply
    from records where collection = 'app.bsky.feed.post'
    and uri_did(record ->> '$.reply.parent.uri') = :who"`,
]

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'ask a question in SQL',
    EXAMPLES,
    `It runs one SQLite query, which can only read. A record is JSON, times are in UTC, and uri_did() gives the DID of an at:// URI. The tables are:${TABLES}`,
  )
    .argument('<query>')
    .option('-p, --param <name=value>', 'the text for :name in the query; repeatable', withParameter)
  sourceOptions(allReposOption(command)).action(async (text: string, flags: Flags) => {
    const query = new SqlQuery(text, flags.param)
    try {
      if (flags.allRepos) await (await import('../many/questions.js')).addAllRepos(context, flags, query)
      else {
        await readRepo(context, flags, async (source) => {
          for (const collection of query.collections) await noteWhyEmpty(context, source, { collection })
          await query.add(source)
        })
      }
      // The store is closed by now, so Ctrl-C can simply end the process. A handler would never get to run.
      showSqlRows(context.out, query)
    } finally {
      query.close()
    }
  })
}

function withParameter(text: string, earlier: SqlParameters = {}): SqlParameters {
  const [, name, value] = /^[:@$]?([^=]+)=(.*)$/s.exec(text) ?? []
  if (!name) throw new InvalidArgumentError('It must be NAME=VALUE, like who=did:web:alice.example.')
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`${name} is given twice.`)
  return { ...earlier, [name]: value }
}
