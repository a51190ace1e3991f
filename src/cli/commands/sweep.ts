import { counted } from '../../base/wording.js'
import { describeCommand } from '../flags/help.js'
import type { Define } from '../runtime/context.js'
import { locateAll } from '../runtime/locations.js'
import { useStore } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'remove expired entries from every namespace',
    ['sweep'],
    'They are absent already; this frees their space.',
  ).action(async () => {
    let removed = 0
    for (const store of await locateAll(context)) {
      removed += await useStore(context, store, 'write', (kv) => kv.sweep())
    }
    context.out.one(
      { columns: ['removed'] },
      { removed },
      `Removed ${counted(removed, 'expired entry', 'expired entries')}.`,
    )
  })
}
