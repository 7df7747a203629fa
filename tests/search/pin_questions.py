"""Model-written and model-labelled: a pinned question, its paraphrases, and its near neighbours."""

ROWS = [
    (
        "How do I cancel my order?",
        "how do i cancel my order; How can I cancel an order?; I want to cancel my order; "
        "Hi, what's the way to cancel my order please?; Is it possible to cancel my order?; "
        "How do I cancel an order I placed?; How can I call off my order?; "
        "I'd like to have my order cancelled",
        "How do I cancel my account?; How do I cancel my subscription?; How do I change my order?; "
        "How do I track my order?; Why can't I cancel my order?; Did you cancel my order?; "
        "Cancel order 1042; Is my order cancelled?; Don't cancel my order; "
        "How do I cancel my order confirmation emails?; What happens if I cancel my order?; "
        "How do I cancel part of my order?; How do I cancel?; Who cancelled my order?; "
        "How do I cancel my return?; How do I return my order?",
    ),
    (
        "Do you ship to Canada?",
        "Can you deliver to Canada?; do you ship to canada; Is shipping to Canada available?; "
        "Do you offer shipping to Canada?; Can you send orders to Canada?",
        "Do you ship to Mexico?; do you ship to australia; Do you ship from Canada?; "
        "How much is shipping to Canada?; How long does shipping to Canada take?; "
        "When do you ship to Canada?; Do you ship batteries to Canada?; Do you ship?; "
        "Do you ship to Canada for free?",
    ),
    (
        "Are you open on Saturday?",
        "Are you open Saturdays?; Is the shop open on Saturday?",
        "Are you open on Sunday?; Are you closed on Saturday?; Are you open on holidays?",
    ),
    (
        "How do I upgrade my plan?",
        "How to upgrade my plan; I need to upgrade my plan; How can I upgrade my current plan?",
        "How do I downgrade my plan?; How do I upgrade my phone?; How do I pause my plan?; "
        "How do I renew my plan?",
    ),
    (
        "How much does the team plan cost?",
        "What is the price of the team plan?; How much is the team plan?; "
        "What do you charge for the team plan?",
        "How much does the solo plan cost?; How much does the business plan cost?; "
        "What is the team plan?; How much does the team plan cost for 50 people?",
    ),
    (
        "Can I return an item after 30 days?",
        "Is it possible to return items after 30 days?; Can I return a product after 30 days?",
        "Can I return an item after 60 days?; Can I return an item within 30 days?; "
        "Can I exchange an item after 30 days?; Can I return an item after 30 weeks?",
    ),
    (
        "How do I convert PDF to Word?",
        "How can I convert a PDF into Word?; How do I turn a PDF into Word?",
        "How do I convert Word to PDF?; how do i convert pdf to excel",
    ),
    (
        "How do I enable two-factor authentication?",
        "How to enable two factor authentication; How do I activate two-factor authentication?",
        "How do I disable two-factor authentication?; "
        "How do I turn off two-factor authentication?; "
        "How do I reset two-factor authentication?; What is two-factor authentication?; "
        "How do I bypass two-factor authentication?",
    ),
    (
        "How do I reset my password?",
        "I need to reset my password; I forgot my password, how do I reset it?; "
        "How can I recover my password?",
        "How do I reset my router?; How do I reset my username?; How do I reset my PIN?; "
        "How do I reset my wifi password?; I can't reset my password",
    ),
    (
        "Do you offer a student discount?",
        "Do you offer discounts for students?; Is there a discount for students?; "
        "Do students get a discount?; Are student discounts available?",
        "Do you offer a teacher discount?; Do you offer a senior discount?; "
        "Do you offer a military discount?; Do you offer a student loan?; Do you offer a discount?",
    ),
    (
        "Can I bring my dog to the hotel?",
        "Am I allowed to bring a dog to the hotel?; Can I take my dog to the hotel?; "
        "Are dogs allowed in the hotel?",
        "Can I bring my cat to the hotel?; Can I bring my dog to the restaurant?; "
        "Can I leave my dog at the hotel?",
    ),
    (
        "Does the warranty on a refurbished laptop bought online cover a cracked screen?",
        "Will the warranty cover a cracked screen on a refurbished laptop bought online?",
        "Does the warranty on a refurbished laptop bought online cover a cracked hinge?; "
        "Does the warranty on a refurbished tablet bought online cover a cracked screen?; "
        "Does the warranty on a refurbished laptop bought abroad cover a cracked screen?",
    ),
    (
        "Does the app work on android?",
        "Will the app work on Android?; Does the app run on android?",
        "Does the app work on iphone?; Does the app work on windows?; Does the app work offline?",
    ),
    (
        "Is the cake safe for people with a nut allergy?",
        "Is this cake safe for people with nut allergies?; "
        "Can people with a nut allergy safely eat the cake?",
        "Is the cake safe for people with an egg allergy?; "
        "Is the bread safe for people with a nut allergy?; "
        "Is the cake safe for people with a peanut allergy?",
    ),
    (
        "How do I change my email address?",
        "How can I update my email address?; Can I edit my email?; change email",
        "How do I change my shipping address?; How do I verify my email address?; "
        "How do I change my email password?; How can I update my email preferences?",
    ),
    (
        "Do you ship internationally?",
        "Do you offer international shipping?; Can you deliver overseas?; "
        "Do you ship to other countries?",
        "Do you ship domestically?; Is international shipping free?; "
        "Do you accept international returns?",
    ),
    (
        "How do I contact customer support?",
        "How do I talk to customer service?; What is the best way to reach your support team?",
        "How do I contact sales?; How do I join the customer support team?; "
        "What are the customer support hours?",
    ),
    (
        "你们支持哪些付款方式？",
        "有哪些支付方式; 都支持什么付款方式啊",
        "你们支持哪些配送方式？; 你们不支持哪些付款方式; 怎么改付款方式; 支持哪些退款方式",
    ),
    (
        "怎么取消订单？",
        "如何取消订单; 请问我的订单怎么取消？; 我想取消订单; 可以撤销订单吗？; 能不能取消一下订单",
        "怎么取消账户？; 怎么修改订单？; 为什么不能取消订单？; "
        "订单取消了吗？; 取消订单1042; 不要取消订单",
    ),
    (
        "退款多久到账？",
        "退款要多长时间才能到账？; 请问退钱几天到账",
        "提现多久到账？; 退款没到账; 退款到账了吗",
    ),
    (
        "团队版多少钱？",
        "团队版的价格是多少？; 请问团队版怎么收费",
        "个人版多少钱？; 团队版多少人？; 什么是团队版",
    ),
    (
        "可以从北京寄到上海吗？",
        "能从北京寄到上海吗",
        "可以从上海寄到北京吗？; 可以从北京寄到广州吗？",
    ),
    # Freer rewordings of both kinds.
    (
        "What is your return policy?",
        "What's your policy on returns?; How do returns work?; Can you explain the rules for "
        "returning things?; Do you accept returns?; Tell me about your returns policy",
        "What is your privacy policy?; What's your policy on exchanges?; What is the return "
        "address?; Who pays for return shipping?; What is your return policy for sale items?",
    ),
    (
        "How do I track my order?",
        "Where can I track my order?; How can I see where my order is?; Is there a way to "
        "follow my order?; How do I check the status of my order?; Can I get tracking for my "
        "order?",
        "How can I see my old orders?; How do I track my refund?; Is there a way to speed up my"
        " order?; How do I place an order?; My tracking number is wrong",
    ),
    (
        "Is there free parking at the clinic?",
        "Can I park for free at the clinic?; Does the clinic have free parking?; Is parking at "
        "the clinic free of charge?; Do I have to pay to park at the clinic?",
        "Is there free wifi at the clinic?; Does the clinic have disabled parking?; Can I park "
        "overnight at the clinic?; Is there free parking near the station?; Can staff park for "
        "free at the clinic?",
    ),
    (
        "How do I export my data?",
        "How can I download my data?; Is there a way to get a copy of my data?; I'd like to "
        "export all of my data; What's the procedure for exporting data?",
        "How can I import my data?; Is there a way to encrypt my data?; How can I download my "
        "invoices?; How do I export my contacts?; How do I export my data automatically?",
    ),
    (
        "Do you have vegan options?",
        "Is there any vegan food?; Do you serve vegan dishes?; Are there options for vegans?; "
        "Anything vegan on the menu?",
        "Do you have halal options?; Is there any gluten free food?; Do you serve vegetarian "
        "dishes?; Do you have vegan wine?",
    ),
    (
        "How long does shipping take?",
        "How long will it take for my order to arrive?; What is the delivery time?; How many "
        "days does delivery take?; How soon will my parcel arrive?",
        "How long does express shipping take?; How long will it take for my refund to arrive?; "
        "How long does packing take?; What is the delivery fee?",
    ),
    (
        "Can I pause my membership?",
        "Can I put my membership on hold?; Is it possible to freeze my membership?; Can my "
        "membership be paused for a while?; I want to suspend my membership temporarily",
        "Can I transfer my membership to a friend?; Is it possible to terminate my membership?;"
        " Can my membership be extended for a while?; Can I resume my membership?; I want to "
        "cancel my membership permanently",
    ),
    (
        "Is my payment information secure?",
        "Are my payment details safe?; Is it safe to pay on your site?; How secure is my "
        "payment info?; Do you keep my payment information safe?",
        "Is my medical information secure?; Are my payment details correct?; Is my payment "
        "information shared with advertisers?; Do you keep my personal photos safe?",
    ),
    (
        "What should I bring to my first appointment?",
        "What do I need to take to my first appointment?; Which things should I have with me at"
        " my first appointment?; What documents are needed for a first appointment?; Do I need "
        "to bring anything to my first visit?",
        "What should I wear to my first appointment?; What can I expect at my first "
        "appointment?; What do I have to pay at my first appointment?; Should I bring my "
        "partner to my first appointment?",
    ),
    (
        "Does the library have study rooms?",
        "Are there rooms for studying in the library?; Can I find a study room at the library?;"
        " Does the library provide rooms to study in?",
        "Are there changing rooms in the library?; Does the library provide laptops to study "
        "with?; Do the library study rooms have screens?; Does the museum have study rooms?",
    ),
    (
        "How do I install the plugin on WordPress?",
        "How can I add the plugin to WordPress?; What are the installation steps for the "
        "WordPress plugin?; How is the WordPress plugin installed?; Help me set up the plugin "
        "in WordPress",
        "How can I update the WordPress plugin?; How is the WordPress plugin configured?; What "
        "are the installation steps for the WordPress theme?; How is the WordPress plugin "
        "licensed?; Help me debug the plugin in WordPress",
    ),
    (
        "Why was my card declined?",
        "Why did my card get rejected?; Why was my card payment refused?; Why is my card being "
        "declined?; How come you declined my card?",
        "Why was my card charged?; Why did my application get declined?; Why is my card being "
        "saved?; Why was my gift card declined?",
    ),
    (
        "Can I use my own domain name?",
        "Can I connect a custom domain?; Is it possible to bring my own domain?; Can I use a "
        "domain name that I already own?; Do you support custom domain names?",
        "Can I sell my domain name?; Is it possible to register a domain name?; Can I use my "
        "own logo?; Can I use a domain name that someone else owns?",
    ),
    (
        "Do you offer a free trial?",
        "Can I try it for free?; Is there a trial period?; Is there a free trial version?; Can "
        "I test the service for free?",
        "Can I extend my free trial?; Is there a free plan?; Is there free training?; Can I end"
        " the free trial?",
    ),
    (
        "Is breakfast included in the room rate?",
        "Does the room rate include breakfast?; Does breakfast come with the room?; Is "
        "breakfast covered by the room rate?; Do rooms come with breakfast included?",
        "Does the room rate include dinner?; Is tax covered by the room rate?; Can breakfast be"
        " brought to the room?; Do rooms come with parking included?",
    ),
    (
        "Can students apply for the scholarship from outside the country?",
        "Are students outside the country eligible to apply for the scholarship?; Is the "
        "scholarship open to students who live outside the country?; May a student living "
        "outside the country submit a scholarship application?",
        "Are teachers outside the country eligible to apply for the scholarship?; Can students "
        "use the scholarship to study outside the country?; May a student living outside the "
        "country submit a loan application?; Can students renew the scholarship while living "
        "outside the country?",
    ),
    (
        "Will the battery be damaged if I leave it charging overnight?",
        "Does overnight charging harm the battery?; Is it bad for the battery to charge "
        "overnight?; Can leaving it on charge overnight damage the battery?",
        "Will the charger be damaged if I leave it plugged in overnight?; Does fast charging "
        "harm the battery?; Can leaving it in the cold overnight damage the battery?; Will the "
        "battery be full if I charge it overnight?",
    ),
    (
        "How do I invite people to my workspace?",
        "How can I send someone an invitation to my workspace?; How do I invite colleagues into"
        " a workspace?; What's the way to invite others to join my workspace?",
        "How can I ban someone from my workspace?; How do I accept an invitation to a "
        "workspace?; How do I message people in my workspace?; What's the way to invite others "
        "to join my meeting?",
    ),
]


def split(text):
    return [each.strip() for each in text.split(";") if each.strip()]


PARAPHRASES = [(pin, q) for pin, same, _ in ROWS for q in split(same)]
NEIGHBOURS = [(pin, q) for pin, _, others in ROWS for q in split(others)]
