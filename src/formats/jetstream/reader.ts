import { refuse } from '../../base/errors.js'
import type { JsonShape } from '../json/shape.js'
import { factsOfEvent, microsOf } from '../unsigned/event.js'
import { latestEvent } from '../unsigned/repeats.js'
import { readRow } from '../unsigned/row.js'
import { eventOf } from './adapters.js'

/** Events about single records, as Jetstream and programs like it print them. */
export const shape: JsonShape = {
  events: true,
  repeats: latestEvent,
  recognises: (line) => eventOf(line) !== undefined,

  read(line, place, collector) {
    const { did = collector.options.did, time, change } = eventOf(line)!
    if (!change) return
    if (did === undefined) refuse('these events do not name their account', 'unnamed_account')
    collector.forAccount(did, place, (account) => {
      const { action, collection, rkey, rev, record = null, cid } = change
      if (action !== 'create' && action !== 'update' && action !== 'delete') {
        refuse(`the operation ${JSON.stringify(action)} is not create, update or delete`)
      }
      const micros = microsOf(time)
      const fields = action === 'delete' ? { collection, rkey, deleted: true } : { collection, rkey, record }
      const { entry } = readRow(fields, factsOfEvent(rev, micros))
      collector.add(account, place, { entry, cid, time: micros })
    })
  },
}
