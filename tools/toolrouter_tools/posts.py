"""The site's newest pages."""

from datetime import UTC, datetime, timedelta

from toolrouter import Context, Ref, Result, tool


@tool(
    examples=[
        "What are the latest posts?",
        "Show me the three most recent articles",
        "What's new on the blog?",
        "Any new posts on the blog?",
        "List the latest articles published recently",
        "最新的文章有哪些？",
        "博客最近更新了什么？",
        "列出最近发布的三篇文章",
        "博客有什么最新文章吗",
    ],
    cacheable=True,
    untrusted=True,
)
def latest_posts(context: Context, count: int = 5) -> Result:
    """List the newest posts or articles of this site."""
    # A page with a future date is an event, not a post. UTC+14 is the furthest zone ahead.
    today = (datetime.now(UTC) + timedelta(hours=14)).date().isoformat()
    dated = [page for page in context.pages() if page.date and page.date[:10] <= today]
    in_language = [page for page in dated if page.language.lower().startswith(context.language)]
    posts = (in_language or dated)[: min(max(count, 1), 10)]
    return Result(
        "\n".join(f"- {post.title} ({post.date[:10]})" for post in posts),
        [Ref(post.title, post.url, post.date[:10], post.page) for post in posts],
        final=True,
    )
