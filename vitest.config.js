export default {
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'lexicons.config.js',
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
}
